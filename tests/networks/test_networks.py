"""Layers, heads and normalisers against independent libraries and worked numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from scipy import signal, stats
from support import on_one_device

from spadework.core.spaces import Actions, Interface, Part
from spadework.networks import architectures, heads, layers
from spadework.networks.actor import ActorSpec
from spadework.networks.normalisers import RunningMeanStd

RNG = np.random.default_rng(0)
PAIR = Actions.of(spaces.Box(-1, 1, (2,)))


@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_a_cell_is_pytorchs(kind):
    torch = pytest.importorskip("torch")
    theirs, ours = getattr(torch.nn, kind.upper())(3, 4), layers.RecurrentCell(RNG, kind, 3, 4)
    for dense, side in ((ours.input, "ih"), (ours.recurrent, "hh")):
        dense.weight[:] = getattr(theirs, f"weight_{side}_l0").detach().numpy().T
        dense.bias[:] = getattr(theirs, f"bias_{side}_l0").detach().numpy()
    inputs, memory = RNG.normal(size=(5, 2, 3)).astype(np.float32), jnp.zeros((2, ours.size))
    for x, expected in zip(inputs, theirs(torch.tensor(inputs))[0].detach(), strict=True):
        output, memory = ours(ours.input(x), memory)
        np.testing.assert_allclose(output, expected, atol=1e-6)


def test_an_overlapping_convolution_is_an_8_by_8_kernel_of_stride_4():
    convolution, image = layers.ConvStack(RNG, (1, 1), overlap=True), RNG.normal(size=(10, 16))
    kernel = convolution.layers[0].weight.reshape(2, 2, 4, 4).swapaxes(1, 2).reshape(8, 8)
    expected = signal.correlate2d(np.pad(image, ((2, 4), (2, 2))), kernel, "valid")[::4, ::4]
    np.testing.assert_allclose(convolution(image[None, ..., None])[0], expected.clip(0).ravel(), atol=1e-5)


def test_choices_follow_their_masked_distributions():
    head = heads.Categorical(Actions.of(spaces.MultiDiscrete([5, 70])))
    logits = jnp.tile(jnp.log(jnp.array([5, 1, 5, 3, 5.0, *[1] * 69, 69])), (40_000, 1))
    mask = jnp.array([False, True, False, True, False, *[True] * 70])
    first, second = head.sample(logits, mask, head.noise(jax.random.key(0), 40_000)).T
    np.testing.assert_allclose(np.bincount(first, minlength=5) / 40_000, [0, 0.25, 0, 0.75, 0], rtol=0.03)
    assert (second == 69).mean() == pytest.approx(0.5, abs=0.01)
    assert head.log_prob(logits[0], mask, jnp.array([1, 69])) == pytest.approx(np.log(0.25 * 0.5))
    assert head.entropy(logits[0], mask) == pytest.approx(
        stats.entropy([1, 3]) + stats.entropy([1] * 69 + [69])
    )
    assert head.mode(logits[0], mask).tolist() == [3, 69]


def test_a_gaussian_is_scipys():
    head, mean, action = heads.Gaussian(PAIR, std=0.3), jnp.array([0.5, -2]), jnp.array([1.0, -1.5])
    assert head.log_prob(mean, None, action) == pytest.approx(stats.norm(mean, 0.3).logpdf(action).sum())
    assert head.entropy(mean, None) == pytest.approx(2 * stats.norm(0, 0.3).entropy(), abs=1e-6)


def test_a_squashed_density_counts_the_tanh_and_is_finite_on_the_bound():
    head, noise = heads.SquashedGaussian(PAIR), np.array([0.3, -1.2])
    action, log_prob = head.sample_and_log_prob(jnp.array([0.5, -0.2, 0, 0]), noise)
    np.testing.assert_allclose(action, np.tanh([0.8, -1.4]), atol=1e-6)
    assert log_prob == pytest.approx((stats.norm.logpdf(noise) - np.log(1 - action**2)).sum(), abs=1e-5)
    saturated = jnp.array([50, -50, 99, -99.0])
    assert head.sample_and_log_prob(saturated, noise)[0].tolist() == [1, -1]
    assert np.isfinite(jax.grad(lambda outputs: head.sample_and_log_prob(outputs, noise)[1])(saturated)).all()


def test_a_scaler_holds_the_mean_and_variance_of_all_its_batches():
    rows = (1000 + RNG.normal(size=(90, 3)) * [1, 0.02, 0]).astype(np.float32)
    rms = on_one_device(
        lambda: RunningMeanStd.new((3,), floor=0.1).update(rows[:1]).update(rows[1:30]).update(rows[30:])
    )
    np.testing.assert_allclose(rms.mean, rows.mean(0, dtype=float), atol=2e-4)
    np.testing.assert_allclose(rms.variance, rows.var(0, dtype=float), rtol=0.01)
    np.testing.assert_allclose(rms(rms.mean + np.array([99, 0.2, 0])), [5, 2, 0], atol=1e-3)


def test_a_heavy_tailed_scaler_scales_a_rare_input_by_its_size():
    rng = np.random.default_rng(0)
    rare = 7 * (rng.random(20_000) < 0.01)
    rows = np.c_[rng.normal(5, 2, 20_000), rare, 1e15 * rare, np.full(20_000, 3)].astype(np.float32)

    def scaler():
        rms, variance = RunningMeanStd.new((4,), floor=0.1), np.ones(4, np.float32)
        for batch in np.split(rows, 10):
            rms, variance = rms.update_heavy_tailed(batch, variance)
        return rms

    # A normal's fourth moment is 3 sigma^4. A rare input's deviation, which `update` would use, is 0.7.
    np.testing.assert_allclose(on_one_device(scaler).deviation, [2 * 3**0.5, 7, 7e15, 0.1], rtol=0.03)


def test_a_new_ring_turns_its_choices_with_its_observation():
    parts = {"t": Part(shape=(12, 5)), "v": Part(shape=(3,))}
    network = architectures.NetworkSpec(parts, [1] * 25, architectures.NetworkSettings(kind="ring")).build(
        RNG
    )
    table, vector = RNG.random((2, 12, 5), np.float32), np.ones((2, 3), np.float32)
    plain, turned = (network({"t": np.roll(table, turn, axis=1), "v": vector}) for turn in (0, 5))
    np.testing.assert_allclose(
        turned[:, :24].reshape(2, 2, 12), np.roll(plain[:, :24].reshape(2, 2, 12), 5, -1), atol=1e-5
    )
    np.testing.assert_allclose(turned[:, 24], plain[:, 24], atol=1e-5)


def test_features_of_categories_and_images_and_a_part_for_the_critic_alone():
    seen = {"n": spaces.MultiDiscrete([2, 3], start=[0, -1]), "eye": spaces.Box(0, 255, (4, 4, 1), np.uint8)}
    interface = Interface.of(
        spaces.Dict(seen | {"truth": spaces.Box(0, 1, (2,))}), spaces.Box(-1, 1, (1,)), ["truth"]
    )
    actor = ActorSpec(interface=interface, network={}, head="tanh", scale_observations=True).build(RNG)
    observation = {"n": np.array([[1, -1]]), "eye": np.full((1, 4, 4, 1), 51, np.uint8)}
    features = actor.features(observation)
    assert features["n"].tolist() == [[0, 1, 1, 0, 0]]
    np.testing.assert_allclose(features["eye"], 0.2)
    assert (
        actor(observation, None, None)[0]
        == actor(observation | {"truth": np.full((1, 2), np.nan)}, None, None)[0]
    )


def test_a_narrow_layers_gradients_are_the_plain_products():
    dense, x, d = layers.Dense(RNG, 9, 5), *(RNG.normal(size=(128, n)).astype(np.float32) for n in (9, 5))
    by_dense, by_x = jax.vjp(lambda dense, x: dense(x), dense, x)[1](d)
    np.testing.assert_allclose(by_dense.weight, x.T @ d, atol=1e-4)
    np.testing.assert_allclose(by_x, d @ dense.weight.T, atol=1e-5)
