import jax
import jax.numpy as jnp
import numpy as np
import pytest

import spadework
from spadework.core.rollout import Rollout
from spadework.learners import categorical, networks, ppo

RATES = ppo.PPO(ppo.PPOSettings(entropy=0.01), "device").rates(0)


def rollout(reward, terminated, truncated):
    return Rollout(None, None, None, None, *map(jnp.array, (reward, terminated, truncated)), None)


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"), [(False, True, 3.5), (True, False, -1), (True, True, -1)]
)
def test_a_time_limit_bootstraps_and_nothing_leaks_back_over_an_ending(terminated, truncated, expected):
    rows = rollout([1.0, 50.0], [terminated, False], [truncated, False])
    assert ppo.advantages(rows, jnp.array([2, 100.0]), jnp.array([5, 0.0]), 0.9, 0.95)[0] == expected


def test_advantages_by_hand():
    # The errors are 1 + 0.5 * 2 - 1 = 1 and 0 + 0.5 * 8 - 2 = 2; the first gains 0.5 * 0.5 * 2.
    rows = rollout([1.0, 0.0], [False, False], [False, False])
    assert ppo.advantages(rows, jnp.array([1, 2.0]), jnp.array([2, 8.0]), 0.5, 0.5).tolist() == [1.5, 2]


@pytest.mark.parametrize(("ends", "expected"), [(False, 10), (True, 3.58)])
def test_the_value_of_one_state_cut_every_five_steps(toys, tmp_path, ends, expected):
    # At a true end, one row in five has target 1, so V = 1 + 0.9 * 0.8 V.
    settings = {"length": 5, "blind": True, "ends": ends, "ppo.discount": 0.9, "ppo.gae_lambda": 0}
    run = spadework.train("counter", out=tmp_path, steps=40_000, settings=settings | {"ppo.rate": 0.03})
    assert spadework.load(run).network(jnp.ones((1, 2)))[1][0] == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(("paid", "optimiser"), [(0, "adam"), (1, "adam"), (1, "muon")])
def test_it_learns_the_paid_action(toys, tmp_path, paid, optimiser):
    run = spadework.train(
        "counter", out=tmp_path, steps=4000, settings={"paid": paid, "ppo.optimiser": optimiser}
    )
    assert run.scores["return_mean"] == 3
    assert spadework.load(run).act(np.zeros(2), [True, True, False]) == paid


def test_one_legal_action_is_certain_and_its_gradients_are_finite():
    network = networks.build(networks.NetworkSettings(), {"": [3]}, 4)
    mask, observation = jnp.array([[False, False, True, False]]), jnp.ones((1, 3))
    log_p = categorical.log_probabilities(network(observation)[0], mask)
    assert (log_p[0, 2], categorical.entropy(log_p)[0]) == (0, 0)
    assert (categorical.sample(log_p.repeat(1000, 0), jax.random.key(0)) == 2).all()
    batch = ppo.Batch(observation, mask, jnp.array([2]), *jnp.zeros((3, 1)))
    gradient, figures = jax.grad(ppo.loss, has_aux=True)(network, batch, RATES)
    assert figures["kl"] == 0
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def test_samples_follow_the_masked_distribution():
    logits, mask = jnp.log(jnp.array([5, 1, 5, 3, 5.0])), jnp.array([False, True, False, True, False])
    log_p = jnp.tile(categorical.log_probabilities(logits, mask), (40_000, 1))
    shares = np.bincount(categorical.sample(log_p, jax.random.key(0)), minlength=5) / 40_000
    np.testing.assert_allclose(shares, [0, 0.25, 0, 0.75, 0], rtol=0.03)


def test_a_new_ring_turns_its_choices_with_its_observation():
    network = networks.build(networks.NetworkSettings(kind="ring"), {"t": [12, 5], "v": [3]}, 24)
    table, vector = np.random.default_rng(0).random((2, 12, 5), np.float32), np.ones((2, 3), np.float32)
    logits, value = network({"t": table, "v": vector})
    turned, same = network({"t": np.roll(table, 5, axis=1), "v": vector})
    np.testing.assert_allclose(turned.reshape(2, 2, 12), np.roll(logits.reshape(2, 2, 12), 5, -1), atol=1e-6)
    np.testing.assert_allclose(same, value, atol=1e-6)


def test_the_order_of_an_observations_keys_does_not_matter():
    network = networks.build(networks.NetworkSettings(encoder=(4,)), {"b": [2], "a": [2], "c": [9, 7, 2]}, 3)
    a, b, c = jnp.ones((1, 2)), jnp.zeros((1, 2)), jnp.ones((1, 9, 7, 2))
    np.testing.assert_array_equal(network({"a": a, "b": b, "c": c})[0], network({"c": c, "b": b, "a": a})[0])
