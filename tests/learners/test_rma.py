"""Rapid motor adaptation, on a task that only a policy which infers its hidden parameter can solve."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

import spadework
from spadework import InputError, Step, Task
from spadework.runs.policy import load

SETTINGS = {
    "adapt": {
        "envs": 128,
        "rollout": 8,
        "epochs": 2,
        "minibatches": 4,
        "rate": 0.005,
        "discount": 0.5,
        "std": 0.3,
    },
    "adapt.network": {"widths": [32], "history": 4, "latent": 2},
    "adapt.estimator_rate": 0.01,
    "run": {"eval_episodes": 0, "checkpoint_steps": 10 * 1024},
}


class Offset(Task):
    """The action must match a hidden number, which the observation shows in an episode's first step alone."""

    observation_space = spaces.Dict({name: spaces.Box(-1, 1, (1,)) for name in ("sensors", "physics")})
    action_space = spaces.Box(-1, 1, (1,))
    critic_only = ("physics",)

    def reset(self, key, params):
        hidden = jax.random.uniform(key, (1,), minval=-0.8, maxval=0.8)
        return Step((hidden, jnp.int32(0)), {"sensors": hidden, "physics": hidden})

    def step(self, state, action, params):
        hidden, time = state
        seen = {"sensors": jnp.zeros(1), "physics": hidden}
        return Step((hidden, time + 1), seen, -abs(action - hidden)[0], terminated=time == 3)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    shown, out = {}, tmp_path_factory.mktemp("adapt") / "run"

    def note(update):
        shown[update.steps // 1024] = update.policy().actor.network

    run = spadework.train(
        Offset,
        algo="adapt",
        steps=100 * 1024,
        devices=1,
        out=out,
        settings=SETTINGS,
        callback=note,
        quiet=True,
    )
    return run, shown


def test_the_deployed_policy_infers_what_it_is_not_told(trained):
    policy, hidden = load(trained[0]), np.linspace(-0.7, 0.7, 15, dtype=np.float32)[:, None]
    for physics in {}, {"physics": -hidden}, {"physics": np.nan * hidden}:
        policy.reset()
        for sensors in hidden, 0 * hidden, 0 * hidden, 0 * hidden:
            assert policy.act({"sensors": sensors, **physics}) == pytest.approx(hidden, abs=0.12)


def test_a_reset_clears_the_history(trained):
    policy, now = load(trained[0]), {"sensors": np.float32([0.3])}
    first = policy.act(now)
    policy.act({"sensors": np.float32([-0.8])})
    assert policy.act(now) != first
    policy.reset()
    assert policy.act(now) == first


def test_the_second_phase_moves_the_estimator_alone(trained):
    def moved(part, first, last):
        return (
            getattr(trained[1][first], part).output.weight != getattr(trained[1][last], part).output.weight
        ).any()

    assert moved("base_policy", 70, 80) and not moved("base_policy", 80, 100) and moved("estimator", 80, 100)


def test_a_task_without_true_parameters_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs the true parameters"):
        spadework.train("quadrotor-hover", algo="adapt", out=tmp_path / "run", settings={"privileged": []})
