"""Telling XLA to compute a value once."""

from typing import Any

import jax
import jax.numpy as jnp


def once(tree: Any) -> Any:
    """The same floats. On a CPU XLA repeats a chain of cheap operations for each use, but keeps a quotient.

    The divisor must have the value's own shape and be unknown while compiling, or a product is made of it.
    """
    return jax.tree.map(lambda x: x / jnp.where(jnp.isnan(x), 2, 1).astype(x.dtype), tree)
