"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), with action masks."""

from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from pydantic import Field, model_validator

from spadework.core.rollout import Rollout, update_where
from spadework.core.settings import Settings
from spadework.core.task import Tree
from spadework.learners import categorical
from spadework.learners.networks import Network, NetworkSettings


class PPOSettings(Settings):
    envs: int = Field(64, ge=1, le=2**20, description="environments over all devices")
    envs_per_device: int | None = Field(None, ge=1, le=2**20, description="if set, decides `envs`")
    rollout: int = Field(128, ge=1, le=2**16, description="decisions in each environment for one update")
    epochs: int = Field(4, ge=1, description="passes over a rollout")
    minibatches: int = Field(8, ge=1, description="gradient steps in a pass")
    optimiser: Literal["adam", "muon"] = Field("adam", description="muon orthogonalises each matrix's step")
    rate: float = Field(3e-4, ge=0, description="the learning rate")
    decay: bool = Field(
        True, description="lower the rate and the entropy bonus in a line to 0 at the run's end"
    )
    weight_decay: float = Field(
        0.0, ge=0, description="the share of each weight lost in a step, over the rate"
    )
    discount: float = Field(0.99, ge=0, le=1, description="for each decision")
    gae_lambda: float = Field(0.95, ge=0, le=1, description="of generalised advantage estimation")
    clip: float = Field(0.2, gt=0, description="on the probability ratio")
    entropy: float = Field(0.0, ge=0, description="weight of the entropy bonus")
    value_weight: float = Field(0.5, ge=0, description="weight of half the squared value error")
    gradient_clip: float = Field(0.5, gt=0, description="on the gradient's norm")
    network: NetworkSettings = Field(default_factory=NetworkSettings)

    @model_validator(mode="after")
    def _enough_rows(self) -> Self:
        if self.minibatches > (self.envs_per_device or self.envs) * self.rollout:
            raise ValueError("there are more minibatches than decisions in a rollout")
        return self


class Rates(NamedTuple):
    """The settings that are values, so that changing them needs no recompiling."""

    rate: Array
    weight_decay: Array
    discount: Array
    gae_lambda: Array
    clip: Array
    entropy: Array
    value_weight: Array
    gradient_clip: Array


class PPOState(NamedTuple):
    network: Network
    optimiser: optax.OptState


class Batch(NamedTuple):
    observation: Tree
    mask: Array | None
    action: Array
    log_p: Array
    advantage: Array
    target: Array


def advantages(
    rollout: Rollout, values: Array, next_values: Array, discount: Array, gae_lambda: Array
) -> Array:
    """GAE (arXiv 1506.02438). A time limit bootstraps from the true next value; any ending cuts the trace."""
    errors = rollout.reward + discount * jnp.where(rollout.terminated, 0, next_values) - values
    carried = jnp.where(rollout.terminated | rollout.truncated, 0, discount * gae_lambda)

    def back(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = row[0] + row[1] * later
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(errors[0]), (errors, carried), reverse=True)[1]


def loss(network: Network, batch: Batch, rates: Rates) -> tuple[Array, dict[str, Array]]:
    logits, value = network(batch.observation)
    log_p = categorical.log_probabilities(logits, batch.mask)
    log_ratio = categorical.of_action(log_p, batch.action) - batch.log_p
    ratio = jnp.exp(log_ratio)
    clipped = jnp.clip(ratio, 1 - rates.clip, 1 + rates.clip)
    policy_loss = -jnp.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
    value_loss = 0.5 * ((value - batch.target) ** 2).mean()
    entropy = categorical.entropy(log_p).mean()
    total = policy_loss + rates.value_weight * value_loss - rates.entropy * entropy
    return total, {
        "loss": total,
        "value_loss": value_loss,
        "entropy": entropy,
        "kl": (ratio - 1 - log_ratio).mean(),
    }


class PPO:
    """`update` runs on each device, inside a map over `axis`."""

    Settings = PPOSettings

    def __init__(self, settings: PPOSettings, axis: str) -> None:
        self.settings, self.axis = settings, axis
        self.optimiser = optax.adam(1.0, b2=0.99, eps=1e-6)
        if settings.optimiser == "muon":  # scaled to take steps of Adam's size
            self.optimiser = optax.contrib.muon(1.0, beta=0.9, adam_b2=0.99, consistent_rms=0.2)

    def rates(self, progress: float) -> Rates:
        """`progress` runs from 0 to 1."""
        values = {name: getattr(self.settings, name) for name in Rates._fields}
        left = 1 - progress * self.settings.decay
        return Rates(**values)._replace(rate=values["rate"] * left, entropy=values["entropy"] * left)

    def init(self, network: Network) -> PPOState:
        return PPOState(network, self.optimiser.init(jax.tree.leaves(network)))

    def act(self, state: PPOState, observation: Tree, mask: Array | None, key: Array) -> tuple[Array, Tree]:
        logits, value = state.network(observation)
        log_p = categorical.log_probabilities(logits, mask)
        action = categorical.sample(log_p, key)
        return action, (categorical.of_action(log_p, action), value)

    def update(self, state: PPOState, rollout: Rollout, rates: Rates, key: Array) -> tuple[PPOState, Tree]:
        log_p, values = rollout.extras
        next_values = self._next_values(state.network, rollout, values)
        advantage = advantages(rollout, values, next_values, rates.discount, rates.gae_lambda)
        centred = advantage - lax.pmean(advantage.mean(), self.axis)
        scaled = centred * lax.rsqrt(lax.pmean((centred**2).mean(), self.axis) + 1e-12)
        rows = _flat(
            Batch(rollout.observation, rollout.mask, rollout.action, log_p, scaled, advantage + values)
        )

        def descend(state: PPOState, chosen: Array) -> tuple[PPOState, Tree]:
            batch = jax.tree.map(lambda column: column.at[chosen].get(mode="promise_in_bounds"), rows)
            gradient, figures = jax.grad(loss, has_aux=True)(state.network, batch, rates)
            gradient, unravel = ravel_pytree(jax.tree.leaves(gradient))
            gradient = lax.pmean(gradient, self.axis)
            gradient *= rates.gradient_clip / jnp.maximum(jnp.linalg.norm(gradient), rates.gradient_clip)
            weights, structure = jax.tree.flatten(state.network)
            changes, optimiser = self.optimiser.update(unravel(gradient), state.optimiser, weights)
            weights = [
                weight + rates.rate * (change - rates.weight_decay * weight)
                for weight, change in zip(weights, changes, strict=True)
            ]
            return PPOState(jax.tree.unflatten(structure, weights), optimiser), figures

        count = min(self.settings.minibatches, values.size)
        orders = jax.vmap(jax.random.permutation, (0, None))(
            jax.random.split(key, self.settings.epochs), values.size
        )
        orders = orders[:, : values.size // count * count].reshape(-1, values.size // count)
        state, figures = lax.scan(descend, state, orders)
        return state, jax.tree.map(jnp.mean, figures) | {"weight_norm": optax.tree.norm(state.network)}

    def _next_values(self, network: Network, rollout: Rollout, values: Array) -> Array:
        """The next row has the value already, except after a time limit and in the last row."""
        missing = rollout.truncated.at[-1].set(True).ravel()
        successors = _flat(rollout.next_observation)

        def evaluate(rows: Array) -> Array:
            return network(jax.tree.map(lambda part: part[rows], successors))[1]

        known = jnp.roll(values, -1, axis=0).ravel()
        return update_where(missing, known, evaluate, chunk=max(16, values.shape[1] // 4)).reshape(
            values.shape
        )


def _flat(tree: Tree) -> Tree:
    return jax.tree.map(lambda column: column.reshape(-1, *column.shape[2:]), tree)
