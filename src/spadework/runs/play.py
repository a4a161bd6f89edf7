"""Playing whole episodes. Each is played to its end, so that short ones are not favoured."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from spadework.core.rollout import update_where
from spadework.core.task import Episode, Step, Task, Tree
from spadework.learners import categorical

Actor = Callable[
    [Tree, Step, Array, Array, Array], Array
]  # weights, batch, episodes, decisions, key -> actions
CHUNK = 16  # decisions between looks at which episodes have ended


def act(weights: Tree, now: Step, episodes: Array, decisions: Array, keys: Array) -> Array:
    """A policy's actor. `weights` are its network, and whether to draw actions or take the best."""
    network, sample = weights
    log_p = categorical.log_probabilities(network(now.observation)[0], now.mask)
    return jnp.where(sample, jax.vmap(categorical.sample)(log_p, keys), log_p.argmax(-1))


class _Slots(NamedTuple):
    now: Step
    episode: Array
    decision: Array


class Player:
    """Compiled once for a trial and an actor; call it with the actor's weights.

    A slot whose episode has ended takes the next one, so a few long episodes do not hold up the rest.
    """

    def __init__(self, trial: Task, actor: Actor) -> None:
        self.trial, self.actor = trial, actor
        self.slots = min(trial.episodes + trial.spare, 32 if jax.default_backend() == "cpu" else 1024)
        self._begin = jax.vmap(jax.jit(trial.begin), (0, 0, None))
        self._advance = jax.jit(self._chunk, donate_argnums=0)
        self._like: Tree = None

    def compile(self, weights: Tree) -> None:
        """Optional: the first call would do it."""
        arguments = (
            np.full(self.slots, -1, np.int32),
            jax.device_put(weights),
            self.trial.params,
            np.uint32(0),
        )
        self._advance.lower(self._blank(), *arguments).compile()

    def __call__(self, weights: Tree, seed: int, which: Sequence[int] | None = None) -> list[Episode]:
        """Play the trial's episodes, or some. Each depends on the seed and its own number alone."""
        which = range(self.trial.episodes) if which is None else which
        if not which:
            return []
        total, params = len(which), self.trial.params
        slots, weights = self._blank(), jax.device_put(weights)
        playing, begun = np.full(self.slots, -1), 0
        rows: list[list[Tree]] = [[] for _ in playing]
        episodes: dict[int, Episode] = {}
        while len(episodes) < total:
            fresh = np.full(self.slots, -1, np.int32)
            for slot in np.flatnonzero(playing < 0)[: total - begun]:
                playing[slot] = fresh[slot] = which[begun]
                rows[slot], begun = [], begun + 1
            slots, chunk = self._advance(slots, fresh, weights, params, np.uint32(seed % 2**32))
            done, reward, duration, actions, metrics = jax.device_get(chunk)
            for slot in np.flatnonzero(playing >= 0):
                end = done[:, slot].argmax() + 1 if done[:, slot].any() else CHUNK
                rows[slot].append((reward[:end, slot], duration[:end, slot], actions[:end, slot]))
                if done[end - 1, slot]:
                    rewards, durations, taken = map(np.concatenate, zip(*rows[slot], strict=True))
                    finals = {name: float(values[end - 1, slot]) for name, values in metrics.items()}
                    episodes[playing[slot]] = Episode(
                        float(rewards.sum()), int(durations.sum()), finals, taken
                    )
                    playing[slot] = -1
        return [episodes[index] for index in which]

    def _blank(self) -> _Slots:
        def begin(params: Tree) -> _Slots:
            episodes = jnp.zeros(self.slots, jnp.int32)
            keys = jax.random.split(jax.random.key(0), self.slots)
            return _Slots(self._begin(episodes, keys, params), episodes, episodes)

        self._like = self._like or jax.eval_shape(begin, self.trial.params)
        return jax.device_put(jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), self._like))

    def _chunk(
        self, slots: _Slots, fresh: Array, weights: Tree, params: Tree, seed: Array
    ) -> tuple[_Slots, Tree]:
        """Begin episode fresh[i] in slot i, where that is not -1, and make `CHUNK` decisions everywhere."""
        starting, acting = jax.random.split(jax.random.key(seed))
        fold = jax.vmap(jax.random.fold_in, (None, 0))

        def begin(rows: Array) -> _Slots:
            episodes = fresh[rows]
            return _Slots(self._begin(episodes, fold(starting, episodes), params), episodes, 0 * episodes)

        def decide(slots: _Slots, _: None) -> tuple[_Slots, Tree]:
            keys = jax.vmap(jax.random.fold_in)(fold(acting, slots.episode), slots.decision)
            action = self.actor(weights, slots.now, slots.episode, slots.decision, keys)
            now = jax.vmap(self.trial.step, (0, 0, None))(slots.now.state, action, params)
            kept = jax.vmap(self.trial.record)(slots.now.state, action)
            row = now.done, now.reward, jnp.asarray(now.duration), kept, dict(now.metrics or {})
            return _Slots(now, slots.episode, slots.decision + 1), row

        return lax.scan(decide, update_where(fresh >= 0, slots, begin, self.slots), length=CHUNK)
