"""What DDPG, TD3 and SAC share: an actor, and an ensemble of Q functions with their targets."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from pydantic import Field

from spadework.core.rollout import PolicyInput
from spadework.core.spaces import Interface, Parts
from spadework.core.task import Tree
from spadework.learners.common.learner import ActKeys, Metrics
from spadework.learners.common.optim import mean_over_devices, polyak
from spadework.learners.common.replay import Transition
from spadework.learners.common.replaying import MIN_STD, Replaying, ReplaySettings
from spadework.networks.actor import VALUE_GAIN, Actor
from spadework.networks.architectures import Mlp, Network, NetworkSpec, Widths, q_values
from spadework.networks.normalisers import UNLIMITED, RunningMeanStd
from spadework.utils.errors import InputError


class OffPolicySettings(ReplaySettings):
    STATIC = (*ReplaySettings.STATIC, "least_deviation")

    least_deviation: float = Field(MIN_STD, gt=0, description="that `scale_observations` divides by")
    heavy_tails: bool = Field(False, description="scale a rare input by its size, not by its deviation")
    critic_rate: float | None = Field(None, ge=0, description="if set, that of the critics")
    critics: int = Field(2, ge=1, le=64, description="Q functions; a target takes the least of two")
    policy_delay: int = Field(1, ge=1, description="critic steps for each actor step")
    reward_scale: float = Field(1.0, gt=0, description="multiplies the rewards that are learnt from")
    popart: bool = Field(False, description="standardise targets, keeping the critics' outputs unchanged")
    critic_l2: float | None = Field(None, ge=0, description="if set, on half the squares of hidden weights")
    critic_widths: Widths = Field((), description="hidden layers of the critics, if not those of `network`")
    layer_norm: bool = Field(False, description="in the critics, whatever `network` says")


class OffPolicyState(NamedTuple):
    """From `updates` to `average_actor` it is as `ReplayState`, but RFCL's `replay` is two buffers."""

    actor: Actor
    critic: list[Mlp]
    value_rms: RunningMeanStd | None
    """With `popart`, the statistics of the targets. The critics' outputs are standardised by them."""
    algo_state: Tree
    """SAC's temperature, or the spread of DDPG's parameter noise."""
    target_actor: Network | None
    target_critic: list[Mlp]
    actor_optimiser: optax.OptState
    critic_optimiser: optax.OptState
    updates: Array
    warmup: Array
    replay: Any
    average_actor: Network | None
    obs_variance: Parts | None = None
    """With `heavy_tails`, the observations' true variances, which the actor's statistics then are not."""


class OffPolicy(Replaying):
    """An actor-critic that learns from replay. An algorithm supplies the next five methods."""

    TARGET_ACTOR: ClassVar[bool]

    @abstractmethod
    def init_algo_state(self) -> Tree: ...

    @abstractmethod
    def explore(
        self, actor: Actor, algo_state: Tree, inputs: PolicyInput, memory: Tree, key: Array
    ) -> tuple[Array, Tree]:
        """Return the actions to take after the warm-up, and the next memory."""

    @abstractmethod
    def target_action(
        self, state: OffPolicyState, features: Parts, noise: Array, hp: Any
    ) -> tuple[Array, Any]:
        """Return the action that a target bootstraps from, and a bonus on its value. `noise` is N(0, 1)."""

    @abstractmethod
    def actor_loss(
        self, state: OffPolicyState, features: Parts, noise: Array, hp: Any
    ) -> tuple[Array, Metrics]:
        """The loss whose gradient trains `state.actor`, and what `update_algo_state` needs."""

    @abstractmethod
    def update_algo_state(
        self, state: OffPolicyState, features: Parts, metrics: Metrics, hp: Any, key: Array
    ) -> Tree:
        """Return the next `algo_state`, given the `metrics` of `actor_loss`."""

    def algo_metrics(self, algo_state: Tree) -> Metrics:
        return {}

    def critic_loss(self, q: Array, target: Array, hp: Any) -> Array:
        """The mean squared error of the [critic, row] values, summed over the critics."""
        return ((q - target) ** 2).mean(1).sum()

    def __init__(self, settings: Any, interface: Interface) -> None:
        super().__init__(settings, interface)
        name, actions = type(self).__name__.lower(), interface.actions
        if actions.choices:
            raise InputError(
                f"{name} needs continuous actions, but this task has {actions} to choose from; use ppo or dqn"
            )
        if not actions.bounded:
            raise InputError(
                f"{name} needs bounded actions, but this task has {actions}; bound them or use ppo"
            )

    def networks(self, rng: np.random.Generator) -> dict[str, Tree]:
        settings, interface = self.settings, self.interface
        shape = settings.network.with_widths(settings.critic_widths)
        shape = shape.model_copy(update={"layer_norm": shape.layer_norm or settings.layer_norm})
        critic = NetworkSpec(interface.observations, [VALUE_GAIN], shape, interface.actions.size)
        return {
            "actor": self.new_actor(rng, settings.least_deviation),
            "critic": [critic.build(rng) for _ in range(settings.critics)],
            "value_rms": RunningMeanStd.new(floor=MIN_STD, limit=UNLIMITED) if settings.popart else None,
        }

    def init(self, actor: Actor, critic: list[Mlp], value_rms: RunningMeanStd | None) -> OffPolicyState:
        variances = {name: each.variance for name, each in actor.obs_rms.items()}
        return OffPolicyState(
            actor,
            critic,
            value_rms,
            algo_state=self.init_algo_state(),
            target_actor=actor.network if self.TARGET_ACTOR else None,
            target_critic=critic,
            actor_optimiser=self.optimiser.init(actor.network),
            critic_optimiser=self.optimiser.init(critic),
            obs_variance=variances if self.settings.heavy_tails else None,
            **self._first_fields(actor),
        )

    def _observe(self, state: OffPolicyState, observation: Parts) -> OffPolicyState:
        if state.obs_variance is None:
            return super()._observe(state, observation)
        obs_rms, variances = {}, dict(state.obs_variance)
        for name, old in state.actor.obs_rms.items():
            obs_rms[name], variances[name] = old.update_heavy_tailed(observation[name], variances[name])
        return state._replace(actor=replace(state.actor, obs_rms=obs_rms), obs_variance=variances)

    def hyperparams(self, progress: float) -> Any:
        settings, left = self.settings, self._decayed(progress)
        critic_rate = settings.rate if settings.critic_rate is None else settings.critic_rate
        return settings.model_copy(update={"rate": settings.rate * left, "critic_rate": critic_rate * left})

    def act(
        self, params: Tree, inputs: PolicyInput, memory: Tree, hp: OffPolicySettings, keys: ActKeys
    ) -> tuple[Array, None, Tree]:
        actor, algo_state, warmup = params
        inputs = inputs._replace(observation=self._own(inputs.observation))
        action, memory = self.explore(actor, algo_state, inputs, memory, keys.step)
        return self._warmed_up(action, actor, warmup, inputs, hp, keys), None, memory

    def target(
        self, state: OffPolicyState, batch: Transition, noise: Array, hp: OffPolicySettings, key: Array
    ) -> Array:
        """The Bellman target, by the lesser of two critics. Of more, two are drawn (arXiv 2101.05982)."""
        features, critics = state.actor.features(batch.next_observation), state.target_critic
        if len(critics) > 2:
            first, gap = jax.random.randint(key, (2,), jnp.arange(2), len(critics))
            chosen = first, (first + gap) % len(critics)
            critics = [jax.tree.map(lambda *leaves, i=i: lax.select_n(i, *leaves), *critics) for i in chosen]
        action, bonus = self.target_action(state, features, noise, hp)
        value = unscaled_q_values(state, critics, features, action).min(0) + bonus
        return hp.reward_scale * batch.reward + jnp.where(batch.discount > 0, batch.discount * value, 0)

    def gradient_step(
        self, state: OffPolicyState, batch: Transition, hp: OffPolicySettings, key: Array
    ) -> tuple[OffPolicyState, Metrics]:
        """The actor's and the critics' gradients are both taken before either is applied, so they overlap."""
        noise_key, target_key, algo_key = jax.random.split(key, 3)
        target_noise, actor_noise = state.actor.head.noise(noise_key, 2, len(batch.reward))
        features = state.actor.features(batch.observation)
        target = self.target(state, batch, target_noise, hp, target_key)
        metrics = {"target": target.mean()}
        if state.value_rms:
            state, target = _popart(state, state.value_rms, target)

        def update_actor(state: OffPolicyState) -> OffPolicyState:
            def loss(network: Network) -> tuple[Array, Metrics]:
                actor = replace(state.actor, network=network)
                return self.actor_loss(state._replace(actor=actor), features, actor_noise, hp)

            gradient, metrics = jax.grad(loss, has_aux=True)(state.actor.network)
            network, optimiser = self._apply(
                state.actor.network, gradient, state.actor_optimiser, hp.rate, hp
            )
            return state._replace(
                actor=replace(state.actor, network=network),
                actor_optimiser=optimiser,
                target_actor=state.target_actor and polyak(state.target_actor, network, hp.tau),
                algo_state=self.update_algo_state(state, features, mean_over_devices(metrics), hp, algo_key),
            )

        def critic_loss(critics: list[Mlp]) -> Array:
            error = self.critic_loss(q_values(critics, features, batch.action), target, hp)
            if hp.critic_l2 is None:
                return error
            hidden = [layer.weight for critic in critics for layer in critic.trunk.layers]
            return error + hp.critic_l2 / 2 * optax.tree.norm(hidden, squared=True)

        metrics["loss"], gradient = jax.value_and_grad(critic_loss)(state.critic)
        tau: Any = hp.tau
        if hp.policy_delay == 1:
            state = update_actor(state)
        else:  # a loop of one turn or none, since a `cond` would copy every array
            due = (state.updates + 1) % hp.policy_delay == 0
            state = lax.fori_loop(0, due.astype(int), lambda _, state: update_actor(state), state)
            tau *= due | (not self.TARGET_ACTOR)  # the target critics move only when a target actor does
        critic, optimiser = self._apply(state.critic, gradient, state.critic_optimiser, hp.critic_rate, hp)
        state = state._replace(
            critic=critic,
            critic_optimiser=optimiser,
            target_critic=polyak(state.target_critic, critic, tau),
            updates=state.updates + 1,
        )
        return state, metrics | self.algo_metrics(state.algo_state)

    def acting_params(self, state: OffPolicyState) -> Tree:
        return state.actor, state.algo_state, state.warmup


def unscaled_q_values(state: OffPolicyState, critics: list[Mlp], features: Parts, action: Array) -> Array:
    """The [critic, row] values, with PopArt's standardisation undone."""
    q = q_values(critics, features, action)
    return state.value_rms.inverse(q) if state.value_rms else q


def _popart(state: OffPolicyState, old: RunningMeanStd, target: Array) -> tuple[OffPolicyState, Array]:
    """Update the targets' statistics without changing any critic's values, and standardise `target`."""
    new = old.update(target)
    critic = [each.rescaled(*old.change_to(new)) for each in state.critic]
    target_critic = [each.rescaled(*old.change_to(new)) for each in state.target_critic]
    return state._replace(value_rms=new, critic=critic, target_critic=target_critic), new(target)
