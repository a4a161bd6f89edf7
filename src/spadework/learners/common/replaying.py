"""What every learner from replay shares: the buffer, the warm-up, and the count of gradient steps."""

from abc import abstractmethod
from dataclasses import replace
from fractions import Fraction
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from pydantic import Field, model_validator

from spadework.core.devices import AXIS
from spadework.core.hindsight import ACHIEVED, DESIRED, RELABELLED
from spadework.core.rollout import PolicyInput, Rollout
from spadework.core.spaces import Interface, Parts
from spadework.core.task import Tree
from spadework.learners.common.learner import ActKeys, Adjustments, Learner, Metrics, OnlineSettings
from spadework.learners.common.optim import Optimiser, clip_by_norm, mean_over_devices, polyak
from spadework.learners.common.replay import Hindsight, ReplayBuffer, Transition
from spadework.networks.actor import Actor
from spadework.networks.architectures import NetworkSettings

MIN_STD = 0.1  # of an observation or of the returns when they are standardised, as in OpenAI's baselines


class ReplaySettings(OnlineSettings):
    STATIC: ClassVar[tuple[str, ...]] = ("utd", "hindsight")

    envs: int = Field(1, ge=1, le=2**20, description="environments over all devices")
    rollout: int = Field(1, ge=1, le=2**16, description="decisions in each environment between updates")
    utd: float = Field(
        1.0, gt=0, le=1000, description="update-to-data ratio: gradient steps for each decision"
    )
    batch: int = Field(256, ge=1, le=2**20, description="rows in a gradient step")
    replay: int = Field(1_000_000, ge=1, lt=2**30, description="rows kept")
    warmup: int = Field(1000, ge=0, lt=2**30, description="random decisions before learning starts")
    warmup_hold: int = Field(1, ge=1, le=10_000, description="decisions for which each random action is held")
    rate: float = Field(3e-4, ge=0, description="the learning rate")
    decay: bool = Field(False, description="lower the rates in a line to 0 at the run's end")
    decay_from: float = Field(0.0, ge=0, lt=1, description="the share of the run before `decay` begins")
    discount: float = Field(0.99, ge=0, le=1, description="for each decision")
    n_step: int = Field(1, ge=1, le=32, description="rewards summed before a target bootstraps")
    hindsight: float = Field(
        0.0, ge=0, le=1, description="on a goal task, the share of a batch that gets a goal achieved later"
    )
    tau: float = Field(0.005, gt=0, le=1, description="the share by which targets follow, at each update")
    averaging: float | None = Field(
        None, gt=0, le=1, description="if set, the saved policy follows the actor by this share an update"
    )
    scale_observations: bool = Field(False, description="standardise vectors by running statistics")
    gradient_clip: float | None = Field(None, gt=0, description="if set, on each array's gradient norm")
    network: NetworkSettings = Field(default_factory=lambda: NetworkSettings(widths=(256, 256)))

    @model_validator(mode="after")
    def _supported(self) -> Self:
        if self.network.kind != "mlp" or self.network.memory != "none":
            raise ValueError("an off-policy learner takes an mlp network with no memory; ppo takes any")
        if self.replay < self.envs * self.rollout:
            raise ValueError("replay must hold at least envs x rollout rows")
        return self


class Replaying(Learner):
    """Its state has the `actor`, `replay`, `warmup`, `updates` and `average_actor` of `ReplayState`."""

    LOWERED_TO_FINE_TUNE = ("rate",)

    def __init__(self, settings: Any, interface: Interface) -> None:
        super().__init__(settings, interface)
        self.decisions_a_round = settings.envs * settings.rollout
        steps = max(2**-30, settings.utd * self.decisions_a_round)
        self.steps_a_round = Fraction(steps).limit_denominator(2**30)
        self.rounds, self.warmup = min(200, max(1, 200 // self.steps_a_round)), settings.warmup
        self.optimiser = Optimiser()

    @abstractmethod
    def gradient_step(self, state: Any, batch: Transition, hp: Any, key: Array) -> tuple[Any, Metrics]: ...

    def _first_fields(self, actor: Actor) -> dict[str, Any]:
        settings = self.settings
        return {
            "updates": jnp.uint32(0),
            "warmup": jnp.int32(settings.warmup),
            "replay": ReplayBuffer.empty(self.interface, settings.replay, bool(settings.hindsight)),
            "average_actor": actor.network if settings.averaging else None,
        }

    def hyperparams(self, progress: float) -> Any:
        return self.settings.model_copy(update={"rate": self.settings.rate * self._decayed(progress)})

    def _decayed(self, progress: float) -> float:
        return min(1.0, (1 - progress) / (1 - self.settings.decay_from)) if self.settings.decay else 1.0

    def _own(self, observation: Parts) -> Parts:
        """Leave out the part that hindsight replay has added."""
        return {name: observation[name] for name in self.interface.observations}

    def _warmed_up(
        self, action: Array, actor: Actor, warmup: Array, inputs: PolicyInput, hp: Any, keys: ActKeys
    ) -> Array:
        """`action`, or during the warm-up a random one."""
        key = keys.step
        if hp.warmup_hold > 1:
            key = jax.random.fold_in(keys.run, (warmup - 1) // (hp.envs * hp.warmup_hold))
        return jnp.where(warmup > 0, actor.head.uniform(key, len(action), inputs.mask), action)

    def update(self, state: Any, rollout: Rollout, hp: Any, key: Array) -> tuple[Any, Metrics]:
        """Store the rollout, and make the gradient steps that are due. With none, the metrics are all 0."""
        state, rollout = self._observe(state, rollout.observation), self._as_stored(rollout, state.actor)
        if lax.axis_size(AXIS) > 1:
            rollout = lax.all_gather(rollout, AXIS, axis=1, tiled=True)
        replay, (count, warmup) = state.replay.add(rollout), self._steps_due(state.warmup)
        state = state._replace(warmup=warmup, replay=None)  # so that the loop does not carry it
        size = hp.batch // lax.axis_size(AXIS)

        @jax.jit  # so that it is traced once
        def step(state: Any, replay: Any, number: Array) -> tuple[Any, Metrics]:
            sample_key, step_key = jax.random.split(jax.random.fold_in(key, number))
            return self.gradient_step(state, self.sample(replay, sample_key, size, hp), hp, step_key)

        zeros = optax.tree.zeros_like(step.eval_shape(state, replay, jnp.int32(0))[1])
        state, metrics = lax.fori_loop(0, count, lambda i, carry: step(carry[0], replay, i), (state, zeros))
        if hp.averaging is not None:  # at first the average follows faster, to forget the first weights
            share = jnp.maximum(hp.averaging, 10 / (10 + state.updates.astype(jnp.float32)))
            average = polyak(state.average_actor, state.actor.network, 1 - (1 - share) ** count)
            state = state._replace(average_actor=average)
        return state._replace(replay=replay), metrics

    def sample(self, replay: Any, key: Array, count: int, hp: Any) -> Transition:
        return replay.sample(key, count, hp.discount, hp.n_step, hp.envs, hp.hindsight)

    def _observe(self, state: Any, observation: Parts) -> Any:
        return state._replace(actor=state.actor.update_obs_rms(observation))

    def _as_stored(self, rollout: Rollout, actor: Actor) -> Rollout:
        after, extras = rollout.next_observation, None
        if self.settings.hindsight:
            origins = actor.spec.origins  # each kind of goal is measured from its own
            goal = after[ACHIEVED] + (origins.get(ACHIEVED, 0) - origins.get(DESIRED, 0))
            extras = Hindsight(goal.astype(after[DESIRED].dtype), after[RELABELLED])
        before = self._own(rollout.observation)
        return rollout._replace(observation=before, next_observation=self._own(after), extras=extras)

    def _steps_due(self, warmup: Array) -> tuple[Array, Array]:
        """The gradient steps of this round, and the next `warmup`."""
        left, denominator = jnp.maximum(warmup - self.decisions_a_round, 0), self.steps_a_round.denominator
        whole, part = divmod(self.steps_a_round.numerator, denominator)
        more, owed = jnp.divmod(jnp.maximum(-warmup, 0) + part, denominator)
        return jnp.where(left > 0, 0, whole + more), jnp.where(left > 0, left, -owed)

    def _apply(
        self, params: Tree, gradient: Tree, optimiser: optax.OptState, rate: Any, hp: Any
    ) -> tuple[Tree, optax.OptState]:
        gradient = mean_over_devices(gradient)
        if hp.gradient_clip is not None:
            gradient = jax.tree.map(lambda array: clip_by_norm(array, hp.gradient_clip), gradient)
        return self.optimiser.step(params, gradient, optimiser, rate)

    def policy(self, state: Any) -> Actor:
        return replace(state.actor, network=state.average_actor or state.actor.network)

    def cut_episodes(self, state: Any) -> Any:
        return state._replace(replay=state.replay.cut(self.settings.envs))

    @classmethod
    def adjustments(cls, settings: Any, devices: int) -> Adjustments:
        rounded_up = settings.batch + -settings.batch % devices
        return {"batch": (rounded_up, f"must be a multiple of {devices} devices")}
