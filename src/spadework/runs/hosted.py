"""Training on Gymnasium environments: acting and learning are compiled, and Python steps between them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec

from spadework.core.collect import Tally
from spadework.core.devices import AXIS
from spadework.core.hosted import Gatherer
from spadework.core.keys import quick_key
from spadework.core.reuse import kept
from spadework.core.rollout import Moment, Rollout
from spadework.core.task import HostedTask, Tree
from spadework.learners.learner import Learner
from spadework.runs.trainer import WHOLE, Outcome, Trainer, TrainState, device_key


class HostedTrainer(Trainer):
    """The first device acts, and all of them learn. The environments are not part of the state."""

    def __init__(self, task: HostedTask, learner: Learner, devices: list[jax.Device], seed: int) -> None:
        super().__init__(task, learner, devices, seed)
        self.gatherer: Gatherer | None = None
        self._start = self.spread(lambda networks: TrainState(learner.init(**networks)), WHOLE, WHOLE)
        layout = WHOLE, PartitionSpec(None, AXIS), WHOLE, WHOLE
        self._learn = self.spread(self._next, layout, WHOLE, donate_argnums=0)
        self._act = kept((self.code, "act"), lambda: jax.jit(self._decide))

    def blank(self, networks: dict[str, Tree]) -> TrainState:
        return self._start.eval_shape(networks)

    def describe(self, resumed: bool) -> str:
        return super().describe(resumed) + resumed * ". Their state was not saved, so they start new episodes"

    def compile(self, networks: dict[str, Tree], saved: TrainState | None, number: int) -> TrainState:
        settings = self.learner.settings
        self.gatherer = gatherer = Gatherer(self.task, settings.envs)
        state = self.place(saved or self._start(networks))
        gatherer.start(int(self.seed), number * settings.rollout)
        self.memory = self._first(self.learner.memory(state.learner, settings.envs))
        rates, weights, now = (
            self.place(self.rates(0)),
            self._first(self.learner.acting(state.learner)),
            gatherer.now,
        )
        act = self._act.trace(weights, now, self.memory, self._first(rates), self._counter(0))
        flags = np.zeros(settings.envs, np.float32), now.fresh, now.fresh
        row = Rollout(*now, *act.out_info[:2], *flags, now.observation)
        rollout = jax.tree.map(lambda x: jax.ShapeDtypeStruct((settings.rollout, *x.shape), x.dtype), row)
        with ThreadPoolExecutor(1) as pool:  # the two compilations overlap
            acting = pool.submit(act.lower().compile)
            self._learn = self._learn.lower(state, rollout, rates, self._counter(0)).compile()
        self._act = acting.result()
        return state

    def update(self, state: TrainState, number: int, progress: float, left: int | None) -> Outcome:
        assert self.gatherer
        rates, rounds, settings = self.place(self.rates(progress)), self.rounds(left), self.learner.settings
        own_rates, episodes, finals = self._first(rates), 0, Counter[str]()

        def act(now: Moment, decision: int) -> tuple[Array, Tree]:
            action, extras, self.memory = self._act(
                weights, now, self.memory, own_rates, self._counter(decision)
            )
            return action, extras

        for count in range(number + 1, number + rounds + 1):
            weights = self._first(self.learner.acting(state.learner))
            rollout, tally = self.gatherer.collect(act, settings.rollout)
            state, figures = self._learn(state, rollout, rates, self._counter(count))
            episodes += tally.episodes
            finals.update(tally.finals)
        tally = Tally(
            rounds * settings.envs * settings.rollout, episodes, {k: float(v) for k, v in finals.items()}
        )
        return Outcome(state, rounds, tally, {name: float(value) for name, value in figures.items()})

    def close(self) -> None:
        if self.gatherer:
            self.gatherer.pool.close()

    def _first(self, tree: Tree) -> Tree:
        """On the first device."""
        return tree if len(self.devices) == 1 else jax.device_put(tree, self.devices[0])

    def _counter(self, count: int) -> np.ndarray:
        return np.array([self.seed, count % 2**32], np.uint32)

    def _decide(self, weights: Tree, now: Moment, memory: Tree, rates: Tree, counter: Array) -> Any:
        return self.learner.act(weights, now, memory, rates, quick_key(*counter))

    def _next(
        self, state: TrainState, rollout: Rollout, rates: Tree, counter: Array
    ) -> tuple[TrainState, Tree]:
        learner, figures = self.learner.update(
            state.learner, rollout, rates, device_key(counter[0], counter[1])
        )
        return TrainState(learner), figures
