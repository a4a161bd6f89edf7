"""Networks that map a batch of observations to action logits and a value."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from spadework.core.errors import InputError
from spadework.core.settings import Settings
from spadework.core.task import Tree

Shapes = Mapping[str, Sequence[int]]  # of one observation's parts
Widths = tuple[Annotated[int, Field(ge=1, le=8192)], ...]
POLICY_GAIN = 0.01  # a new policy is nearly uniform


class NetworkSettings(Settings):
    kind: Literal["mlp", "ring"] = Field("mlp", description="see `Mlp` and `Ring`")
    widths: Widths = Field((64, 64), min_length=1, description="hidden layers")
    encoder: Widths = Field((), description="mlp: hidden layers that each vector first passes through alone")
    channels: Widths = Field((16, 32, 32), min_length=1, description="mlp: convolutions over each image")


def parts(observation: Tree) -> dict[str, Any]:
    """An observation's parts in the order of their names, however the dictionary was written."""
    return dict(sorted(observation.items())) if isinstance(observation, Mapping) else {"": observation}


class Dense(eqx.Module):
    """Weights are drawn in NumPy, which needs no compiling."""

    weight: Any
    bias: Any

    def __init__(
        self, rng: np.random.Generator, inputs: int, outputs: int, gain: float = math.sqrt(2)
    ) -> None:
        self.weight = rng.normal(0, gain / math.sqrt(inputs), (inputs, outputs)).astype(np.float32)
        self.bias = np.zeros(outputs, np.float32)

    def __call__(self, x: Array) -> Array:
        return (x.reshape(-1, x.shape[-1]) @ self.weight + self.bias).reshape(*x.shape[:-1], -1)


class Stack(eqx.Module):
    """Dense layers, each followed by a ReLU."""

    layers: list[Dense]

    def __init__(self, rng: np.random.Generator, sizes: Sequence[int]) -> None:
        self.layers = [Dense(rng, *pair) for pair in pairwise(sizes)]

    def __call__(self, x: Array) -> Array:
        for layer in self.layers:
            x = jax.nn.relu(layer(x))
        return x


class Convolutions(eqx.Module):
    """A 4 x 4 convolution of stride 4, then 2 x 2 ones of stride 2. Images are [rows, cols, channels].

    They are matrix products over patches: inside a loop, XLA's own convolutions are very slow on a CPU.
    """

    layers: list[Dense]

    def __init__(self, rng: np.random.Generator, channels: Sequence[int]) -> None:
        self.layers = [Dense(rng, (4 if i else 16) * a, b) for i, (a, b) in enumerate(pairwise(channels))]

    def __call__(self, x: Array) -> Array:
        for i, layer in enumerate(self.layers):
            side = 2 if i else 4
            x = jnp.pad(x, ((0, 0), (0, -x.shape[1] % side), (0, -x.shape[2] % side), (0, 0)))
            count, rows, cols = len(x), x.shape[1] // side, x.shape[2] // side
            patches = x.reshape(count, rows, side, cols, -1).swapaxes(2, 3).reshape(count, rows, cols, -1)
            x = jax.nn.relu(layer(patches))
        return x.reshape(len(x), -1)


class Mlp(eqx.Module):
    """An encoder for each part of the observation, a shared trunk, and the two heads."""

    encoders: dict[str, Stack | Convolutions]
    trunk: Stack
    policy: Dense
    value: Dense

    def __init__(
        self, rng: np.random.Generator, shapes: Shapes, actions: int, settings: NetworkSettings
    ) -> None:
        self.encoders, size = {}, 0
        for name, shape in sorted(shapes.items()):
            if len(shape) == 3:
                self.encoders[name] = Convolutions(rng, (shape[-1], *settings.channels))
                shrink = 2 ** (len(settings.channels) + 1)
                size += -(-shape[0] // shrink) * -(-shape[1] // shrink) * settings.channels[-1]
            else:
                sizes = (math.prod(shape), *settings.encoder)
                self.encoders[name] = Stack(rng, sizes)
                size += sizes[-1]
        self.trunk = Stack(rng, (size, *settings.widths))
        self.policy = Dense(rng, settings.widths[-1], actions, POLICY_GAIN)
        self.value = Dense(rng, settings.widths[-1], 1, 0.1)

    def __call__(self, observation: Tree) -> tuple[Array, Array]:
        inputs = {name: x.astype(jnp.float32) for name, x in parts(observation).items()}
        codes = [
            self.encoders[name](x if x.ndim == 4 else x.reshape(len(x), -1)) for name, x in inputs.items()
        ]
        hidden = self.trunk(jnp.concatenate(codes, axis=-1))
        return self.policy(hidden), self.value(hidden)[:, 0]


class Ring(eqx.Module):
    """One small network shared by n directions round a circle, so that a lesson learnt in one holds in all.

    The observation has one [n, features] part and one vector. Action j * n + k is choice j in direction k.
    In each round a direction hears from its two neighbours and from the mean of all.
    """

    direction: Dense
    context: Dense
    place: Any
    rounds: list[tuple[Dense, Dense]]
    policy: Dense
    critic: Stack
    value: Dense

    def __init__(
        self, rng: np.random.Generator, shapes: Shapes, actions: int, settings: NetworkSettings
    ) -> None:
        ordered = sorted(shapes.values(), key=len)
        if list(map(len, ordered)) != [1, 2] or actions % ordered[1][0] or len(set(settings.widths)) > 1:
            raise InputError(
                "a ring network needs equal widths, an observation of one vector and one table of "
                "directions, and the same actions in every direction; try network.kind=mlp"
            )
        (figures,), (directions, features) = ordered
        width = settings.widths[0]
        self.direction, self.context = Dense(rng, features, width), Dense(rng, figures, width, 1)
        self.place = np.zeros((directions, 1, width), np.float32)
        self.rounds = [
            (Dense(rng, 3 * width, width, 1), Dense(rng, width, width, 0.5)) for _ in settings.widths[1:]
        ]
        self.policy = Dense(rng, width, actions // directions, POLICY_GAIN)
        self.critic = Stack(rng, (width + figures, 2 * width))
        self.value = Dense(rng, 2 * width, 1, 0.1)

    def __call__(self, observation: Tree) -> tuple[Array, Array]:
        vector, table = sorted(parts(observation).values(), key=jnp.ndim)
        x = jax.nn.relu(self.direction(table.swapaxes(0, 1)) + self.context(vector) + self.place)
        for beside, overall in self.rounds:
            neighbours = jnp.concatenate([jnp.roll(x, 1, axis=0), x, jnp.roll(x, -1, axis=0)], axis=-1)
            x = x + jax.nn.relu(beside(neighbours) + overall(x.mean(0)))
        logits = self.policy(x).transpose(1, 2, 0).reshape(len(vector), -1)
        return logits, self.value(self.critic(jnp.concatenate([x.mean(0), vector], axis=-1)))[:, 0]


Network = Mlp | Ring


def build(settings: NetworkSettings, shapes: Shapes, actions: int, seed: int = 0) -> Network:
    kind = Ring if settings.kind == "ring" else Mlp
    return kind(np.random.default_rng(seed), shapes, actions, settings)
