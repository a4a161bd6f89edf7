"""The replay buffer of every off-policy learner."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from spadework.core.hindsight import COLUMNS, DESIRED, PAIRS, UNMET
from spadework.core.rollout import Rollout, flatten_time
from spadework.core.spaces import Interface, Parts
from spadework.learners.common.optim import take

CANDIDATES = 64  # relabelled steps, among which a draw looks for one whose goal had not been met already
PLAIN = 4  # one draw in so many takes the first, to learn what staying at a goal is worth


class Transition(NamedTuple):
    """A batch from replay, as [row, ...] arrays. A row spans up to `n_step` decisions of one episode."""

    observation: Parts
    action: Array
    reward: Array
    """The discounted sum of its rewards."""
    next_observation: Parts
    discount: Array
    """On the value of `next_observation`: 0 after a true end, but not at a time limit."""
    mask: Array | None = None
    """The discrete actions that were allowed. None for continuous ones."""
    next_mask: Array | None = None


class Hindsight(NamedTuple):
    """A replay's `extras` on a goal task: the goal that a row achieved, and its `RELABELLED` table."""

    goal: Array
    table: Array


class ReplayBuffer(NamedTuple):
    """A ring of transitions. Each row holds its own next observation, so no row depends on another."""

    rows: Rollout
    head: Array
    """Where the next row goes."""
    size: Array

    @classmethod
    def empty(cls, interface: Interface, capacity: int, hindsight: bool = False) -> "ReplayBuffer":
        def observations() -> Parts:
            return {
                k: jnp.zeros((capacity, *part.shape), part.dtype)
                for k, part in interface.observations.items()
            }

        choices, extras = interface.actions.choices, None
        action = jnp.zeros((capacity, interface.actions.size), jnp.int32 if choices else jnp.float32)
        mask, next_mask = (jnp.zeros((capacity, sum(choices)), bool) if choices else None for _ in range(2))
        outcome = jnp.zeros(capacity), jnp.zeros(capacity, bool), jnp.zeros(capacity, bool)
        if hindsight:
            extras = Hindsight(observations()[DESIRED], jnp.zeros((capacity, PAIRS, COLUMNS)))
        rows = Rollout(observations(), mask, None, action, extras, *outcome, observations(), next_mask)
        return cls(rows, jnp.int32(0), jnp.int32(0))

    def add(self, rollout: Rollout) -> "ReplayBuffer":
        new = flatten_time(rollout._replace(is_first=None))
        if self.rows.mask is None:
            new = new._replace(mask=None, next_mask=None)
        elif new.mask is None:
            allowed = jnp.ones((len(new.reward), self.rows.mask.shape[1]), bool)
            new = new._replace(mask=allowed, next_mask=allowed)
        capacity = len(self.rows.reward)
        count = len(new.reward)
        places = (self.head + jnp.arange(count)) % capacity
        rows = jax.tree.map(
            lambda old, x: old.at[places].set(x, unique_indices=True, mode="promise_in_bounds"),
            self.rows,
            new,
        )
        return ReplayBuffer(rows, (self.head + count) % capacity, jnp.minimum(self.size + count, capacity))

    def cut(self, envs: int) -> "ReplayBuffer":
        """Mark the newest row of each environment as truncated, so that n-step returns stop there."""
        newest = (self.head - 1 - jnp.arange(envs)) % len(self.rows.reward)
        return self._replace(rows=self.rows._replace(truncated=self.rows.truncated.at[newest].set(True)))

    def sample(
        self, key: Array, count: int, discount: Any, steps: int = 1, envs: Any = 1, hindsight: float = 0
    ) -> Transition:
        """Draw `count` n-step transitions uniformly, of which the share `hindsight` have another goal.

        Each sums `steps` rows of one of the `envs` environments, or fewer at an ending or at the newest row.
        """
        rows, capacity = self.rows, len(self.rows.reward)
        age = (jax.random.bits(key, (count,)) % self.size.astype(jnp.uint32)).astype(jnp.int32)
        first = last = (self.head - 1 - age) % capacity
        reward, weight, going = rows.reward[first], jnp.full(count, discount), True
        for step in range(1, steps):
            going &= ~(rows.terminated[last] | rows.truncated[last]) & (age >= step * envs)
            last = jnp.where(going, (last + envs) % capacity, last)
            reward += jnp.where(going, weight * rows.reward[last], 0)
            weight *= jnp.where(going, discount, 1)
        weight = jnp.where(take(rows.terminated, last), 0, weight)
        if not hindsight:
            return self._transitions(first, last, reward, weight)

        chosen, goal, *relabelled = self._relabelled(jax.random.fold_in(key, 1), count, discount, envs)
        chosen &= jnp.arange(count) < hindsight * count
        pairs = zip(relabelled, (first, last, reward, weight), strict=True)
        batch = self._transitions(*(jnp.where(chosen, *pair) for pair in pairs))
        for seen in batch.observation, batch.next_observation:
            seen[DESIRED] = jax.vmap(jnp.where)(chosen, goal, seen[DESIRED])
        return batch

    def _relabelled(self, key: Array, count: int, discount: Any, envs: Any) -> tuple[Array, ...]:
        """Draw steps with later goals: whether each is usable, its goal, and the arguments of `_transitions`.

        Where an object is seldom moved, nearly all such goals were met from the start, and a uniform draw
        teaches only to keep away from it. So most draws prefer one that was not.
        """
        (goals, tables), capacity = self.rows.extras, len(self.rows.reward)
        bits = jax.random.bits(key, (count, CANDIDATES))
        age, row = (bits // PAIRS % self.size.astype(jnp.uint32)).astype(jnp.int32), bits % PAIRS
        source = (self.head - 1 - age) % capacity
        best = tables[source, row, UNMET].argmax(1) * (jnp.arange(count) % PLAIN > 0)
        age, source, row = (x[jnp.arange(count), best] for x in (age, source, row))
        ago, reward, terminated, _ = tables[source, row].T
        back = (ago.astype(jnp.int32) - 1) * envs
        held, step = (ago > 0) & (age + back < self.size), (source - back) % capacity
        return held, goals[source], step, step, reward, (1 - terminated) * discount

    def _transitions(self, first: Array, last: Array, reward: Array, discount: Array) -> Transition:
        observation, action, mask = take((self.rows.observation, self.rows.action, self.rows.mask), first)
        successor, next_mask = take((self.rows.next_observation, self.rows.next_mask), last)
        return Transition(observation, action, reward, successor, discount, mask, next_mask)
