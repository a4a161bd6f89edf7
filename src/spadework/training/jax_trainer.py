"""Training on a JAX task: rollouts and updates are one compiled loop, on every device at once."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from spadework.core import jax_collector
from spadework.core.devices import AXIS, compile_for_one_call
from spadework.core.jax_collector import NO_FAULT, EpisodeStats
from spadework.core.reuse import cached
from spadework.core.rollout import PolicyInput
from spadework.core.spaces import Parts
from spadework.core.task import Tree
from spadework.learners.bptt import BPTT, Differentiated
from spadework.learners.common.learner import ActKeys, Learner, Metrics
from spadework.training.differentiable import PATIENCE, refusal
from spadework.training.trainer import REPLICATED, SHARDED, Trainer, TrainState, UpdateResult, round_key
from spadework.utils.errors import SpadeworkError

DECISIONS_A_CALL = {"cpu": 2**16}  # below this, a call to compiled code makes several rounds


class _Totals(NamedTuple):
    """What one device reports of the rounds of one call."""

    rounds: Any
    stats: EpisodeStats
    fault: Any
    """The first row, along [time, env], in which the task gave a number that is not finite."""
    out_of_range: Parts
    metrics: Metrics


class JaxTrainer(Trainer):
    """The environments are shared out between the devices."""

    SPECS: Any = TrainState(REPLICATED, SHARDED)

    def __init__(self, task: Any, learner: Learner, devices: list[jax.Device], seed: int) -> None:
        super().__init__(task, learner, devices, seed)
        self.abstract_params = jax.eval_shape(lambda params: params, task.abstract_params())
        self.envs_per_device = learner.settings.envs // len(devices)
        whole = self.shardings(REPLICATED)
        self._init = self.jit_sharded(self._init_state, REPLICATED, self.SPECS, in_shardings=whole)
        inputs, outputs = (self.SPECS, REPLICATED, REPLICATED, REPLICATED), (self.SPECS, REPLICATED)
        # Left to itself, the compiler would want an empty array of the state whole on every device.
        shardings = {"in_shardings": self.shardings(inputs), "out_shardings": self.shardings(outputs)}
        self._update = self.jit_sharded(self._run_rounds, inputs, outputs, donate_argnums=0, **shardings)

    def abstract_state(self, networks: dict[str, Tree]) -> TrainState:
        return self._init.eval_shape(networks, self.abstract_params, self.seed)

    def compile(self, networks: dict[str, Tree], saved: TrainState | None, rounds_done: int) -> TrainState:
        """The update and the first state compile in threads, while this one makes the task's `params`."""
        shapes, pool = self.abstract_params, ThreadPoolExecutor(2)
        key = self.cache_key, *(leaf.shape for leaf in jax.tree.leaves(shapes))
        try:
            if saved is None:
                lower_init = partial(self._init.lower, networks, shapes, self.seed)
                init = cached((key, "init"), lambda: pool.submit(compile_for_one_call, lower_init()))
            lower = partial(
                self._update.lower, self.abstract_state(networks), shapes, *self._arguments(0, 0, 1)
            )
            update = cached((key, "update"), lambda: pool.submit(lower().compile))
            self.params = self.device_put(self.task.params)
            self._update = update.result()
        finally:
            pool.shutdown(wait=False)  # so that Ctrl-C does not wait for the compiler
        if saved is None and isinstance(self.learner, BPTT):
            self._try_gradient(init.result()(networks, self.params, self.seed))
        return self.device_put(saved or init.result()(networks, self.params, self.seed), self.SPECS)

    def _try_gradient(self, state: TrainState) -> None:
        """Refuse a task that gives `bptt` no usable gradient, on a state that is then thrown away."""
        for done in range(PATIENCE):
            state, totals = self._update(
                self.device_put(state, self.SPECS), self.params, *self._arguments(done, 0, 1)
            )
            totals = jax.device_get(totals)
            if totals.metrics["gradient_norm"].any() or (totals.fault < NO_FAULT).any():
                return  # the first update will report such a fault
        cause = (
            "not finite, as a square root's or a norm's is at 0"
            if totals.metrics["skipped"].any()
            else "zero"
        )
        raise refusal(f"that is {cause}")

    def update(
        self, state: TrainState, rounds_done: int, progress: float, steps_left: int | None
    ) -> UpdateResult:
        state, totals = self._update(state, self.params, *self._arguments(rounds_done, progress, steps_left))
        totals = jax.device_get(totals)
        self.task.interface.check_in_range(totals.out_of_range)
        if (totals.fault < NO_FAULT).any():
            times, envs = np.divmod(totals.fault.astype(int), self.envs_per_device)
            device, before = int(times.argmin()), rounds_done * self.learner.settings.rollout
            env = device * self.envs_per_device + envs[device]
            raise jax_collector.not_finite(env, before + times[device] + 1)
        stats = jax.tree.map(lambda values: sum(values.tolist()), totals.stats)
        metrics = {name: float(values.mean()) for name, values in totals.metrics.items()}
        if isinstance(self.learner, BPTT) and metrics["skipped"] >= PATIENCE:
            raise SpadeworkError(
                f"the gradient has not been finite for {PATIENCE} updates; try a shorter rollout"
            )
        return UpdateResult(state, int(totals.rounds[0]), stats, metrics)

    def _arguments(self, rounds_done: int, progress: float, steps_left: int | None) -> tuple[Tree, ...]:
        """Small rounds are bundled in one call, once a run is long enough for its schedule to stay smooth."""
        decisions = self.learner.settings.envs * self.learner.settings.rollout
        bundle = DECISIONS_A_CALL.get(self.devices[0].platform, 2**21) // decisions
        rounds = max(self.learner.rounds, min(rounds_done // 16, 8, bundle))
        most_steps = min(steps_left or NO_FAULT, NO_FAULT)
        counters = np.array([self.seed, (rounds_done + 1) % 2**32, rounds, most_steps], np.uint32)
        return self.hyperparams(progress), counters

    def _init_state(self, networks: dict[str, Tree], params: Tree, seed: Array) -> TrainState:
        learner, count = self.learner.init(**networks), self.envs_per_device
        keys, memory = jax.random.split(round_key(seed, 0), count), self.learner.init_memory(learner, count)
        return TrainState(learner, jax_collector.start(self.task, params, keys, memory))

    def _run_rounds(
        self, state: TrainState, params: Tree, hp: Any, counters: Array
    ) -> tuple[TrainState, _Totals]:
        """Each number of the totals comes back as an array over the devices."""
        seed, first_round, most_rounds, most_steps = counters
        learner, length = self.learner, self.learner.settings.rollout
        run_key = jax.random.fold_in(round_key(seed, 0), 1)

        @jax.jit  # so that it is traced once
        def one_round(state: TrainState, done: Array) -> tuple[TrainState, _Totals]:
            act_key, update_key = jax.random.split(round_key(seed, first_round + done))

            def collect(acting: Tree, **options: Any) -> Tree:
                def act(inputs: PolicyInput, memory: Tree, key: Array) -> Tree:
                    return learner.act(acting, inputs, memory, hp, ActKeys(key, run_key))

                return jax_collector.collect(self.task, params, state.envs, act, act_key, length, **options)

            acting = learner.acting_params(state.learner)
            if isinstance(learner, BPTT):

                def objective(network: Tree) -> Tree:
                    actor = replace(acting, network=network)
                    found = collect(actor, differentiable=True, give_up=hp.restart / length)
                    return learner.loss(found[1], hp), found

                (loss, found), gradient = jax.value_and_grad(objective, has_aux=True)(acting.network)
                (envs, rollout, stats), experience = found, Differentiated(found[1], loss, gradient)
            else:
                _, experience, _ = envs, rollout, stats = collect(acting)
            learnt, metrics = learner.update(state.learner, experience, hp, update_key)
            fault = jax_collector.first_non_finite(rollout)
            rows_before = done.astype(jnp.int32) * length * self.envs_per_device
            fault = jnp.where(fault < NO_FAULT, fault + rows_before, NO_FAULT)
            out_of_range = self.task.interface.first_out_of_range(rollout.observation)
            return TrainState(learnt, envs), _Totals(done + 1, stats, fault, out_of_range, metrics)

        def add_round(carry: Tree) -> Tree:
            state, _, old = carry
            state, new = one_round(state, old.rounds)
            made_a_step = jnp.array(jax.tree.leaves(new.metrics)).any()
            totals = new._replace(
                stats=optax.tree.add(old.stats, new.stats),
                fault=jnp.minimum(old.fault, new.fault),
                metrics=optax.tree.where(made_a_step, new.metrics, old.metrics),
            )
            return state, lax.psum(totals.stats.steps, AXIS), totals

        def unfinished(carry: Tree) -> Array:
            """Given one flag in the carry, XLA would copy the whole body many times to seek a trip count."""
            _, steps, totals = carry
            return (totals.rounds < most_rounds) & (steps < most_steps.astype(jnp.int32))

        zeros = optax.tree.zeros_like(one_round.eval_shape(state, jnp.uint32(0))[1])
        first = state, zeros.stats.steps, zeros._replace(fault=jnp.int32(NO_FAULT))
        state, _, totals = lax.while_loop(unfinished, add_round, first)
        return state, _all_gather_scalars(totals)


def _all_gather_scalars(tree: Tree) -> Tree:
    """`lax.all_gather` of a tree of 32-bit scalars, in one exchange."""
    leaves, structure = jax.tree.flatten(tree)
    bits = lax.all_gather(jnp.stack([leaf.view(jnp.uint32) for leaf in leaves]), AXIS, axis=1)
    return jax.tree.unflatten(structure, [row.view(x.dtype) for row, x in zip(bits, leaves, strict=True)])
