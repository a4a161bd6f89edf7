"""Noise as a function of an episode's seed and its step, so that every pilot meets the same weather.

It is a hash, which costs a fraction of `jax.random` to compile and to run.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def uniform(seed: Array, time: Array | int, count: int) -> Array:
    """[count] numbers in (0, 1), from two 32-bit words."""
    base = _mix(seed[0] + jnp.asarray(time).astype(jnp.uint32) * np.uint32(0x9E3779B9)) ^ seed[1]
    bits = _mix(base + _mix(np.arange(1, count + 1, dtype=np.uint32)))
    return ((bits >> 9).astype(jnp.float32) + 0.5) * 2.0**-23


def to_normal(uniform: Array) -> Array:
    return lax.erf_inv(2 * uniform - 1) * 2**0.5


def _mix(bits: Any) -> Any:
    """MurmurHash3's finaliser."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
