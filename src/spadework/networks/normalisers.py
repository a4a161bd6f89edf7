"""Running means and spreads, for observations and for values."""

from dataclasses import replace
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from spadework.core.devices import AXIS

UNLIMITED = 1e30


class RunningMeanStd(eqx.Module):
    """A running mean and variance, by Chan's rule. Calling it standardises. At first they are 0 and 1."""

    mean: Any
    variance: Any
    count: Any
    floor: Any
    """The least deviation, so that a feature that has hardly varied yet is not blown up."""
    limit: Any
    """Standardised values are clipped to within this of 0."""

    @classmethod
    def new(cls, shape: tuple[int, ...] = (), floor: float = 1e-3, limit: float = 5.0) -> "RunningMeanStd":
        return cls(*(np.asarray(x, np.float32) for x in (np.zeros(shape), np.ones(shape), 0, floor, limit)))

    @property
    def deviation(self) -> Array:
        return jnp.maximum(jnp.sqrt(self.variance) + 1e-8, self.floor)

    def __call__(self, x: Array) -> Array:
        return jnp.clip((x - self.mean) / self.deviation, -self.limit, self.limit)

    def inverse(self, x: Array) -> Array:
        return x * self.deviation + self.mean

    def change_to(self, new: "RunningMeanStd") -> tuple[Array, Array]:
        """The scale and shift that carry a scaled value over to `new`'s statistics.

        Applied to a critic's last layer, they leave its values as they were (PopArt, arXiv 1602.07714).
        Without that, values and statistics can inflate each other without end.
        """
        return self.deviation / new.deviation, (self.mean - new.mean) / new.deviation

    def update(self, x: Array) -> "RunningMeanStd":
        """Return the statistics after the rows of `x`, from every device, have been added."""
        x = x.reshape(-1, *self.mean.shape).astype(jnp.float32)
        rows = len(x) * lax.axis_size(AXIS)
        shift = lax.pmean((x - self.mean).mean(0), AXIS)
        variance = lax.pmean(((x - self.mean - shift) ** 2).mean(0), AXIS)
        share = rows / (self.count + rows)
        variance = (1 - share) * (self.variance + share * shift**2) + share * variance
        return RunningMeanStd(self.mean + share * shift, variance, self.count + rows, self.floor, self.limit)

    def update_heavy_tailed(self, x: Array, variance: Array) -> tuple["RunningMeanStd", Array]:
        """As `update`, but `self.variance` is the fourth central moment over the second, which is `variance`.

        That scales a feature that is nearly always 0, such as a contact force, by the size that it has when
        it is not. Returns the new statistics and the new second moment.
        """
        plain = replace(self, variance=variance).update(x)
        squares = (x.reshape(-1, *self.mean.shape) - plain.mean) ** 2
        share, total = len(squares) * lax.axis_size(AXIS) / plain.count, plain.variance + 1e-12
        added = lax.pmean((squares / total * squares).mean(0), AXIS)  # in an order that does not overflow
        ratio = (1 - share) * (variance / total) * self.variance + share * added
        return replace(plain, variance=ratio), plain.variance
