"""Choices among discrete actions, some of which a mask may forbid."""

import jax
import jax.numpy as jnp
from jax import Array


def log_probabilities(logits: Array, mask: Array | None) -> Array:
    """Forbidden actions get a finite floor, not -inf, so that entropies and gradients stay finite."""
    return jax.nn.log_softmax(logits if mask is None else jnp.where(mask, logits, -1e30))


def entropy(log_p: Array) -> Array:
    return -(jnp.exp(log_p) * log_p).sum(-1)


def of_action(log_p: Array, action: Array) -> Array:
    return jnp.where(action[..., None] == jnp.arange(log_p.shape[-1]), log_p, 0).sum(-1)


def sample(log_p: Array, key: Array) -> Array:
    """By inverting the distribution function, which takes one random number for each row."""
    p = jnp.exp(log_p)
    below = jnp.matmul(p, jnp.tri(p.shape[-1], k=-1).T, precision="highest")
    passed = (below <= jax.random.uniform(key, (*p.shape[:-1], 1))) & (p > 0)
    return jnp.where(passed, jnp.arange(p.shape[-1]), 0).max(-1)
