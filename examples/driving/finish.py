"""The third stage of the shipped policy (see train.sh): PPO that practises what went wrong, on one CPU core.

Crashes are too rare in whole laps to learn from. So episodes are short, and many begin a few seconds before
an earlier crash. The critic sees the other cars' speeds and intentions, which the policy cannot.
"""

import argparse
import contextlib
from dataclasses import replace
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import spadework
from spadework.core.fusion import once
from spadework.learners.common.optim import Optimiser, clip_by_norm
from spadework.networks.layers import Dense, DenseStack
from spadework.tasks.driving.sim import contact, rays, traffic
from spadework.tasks.driving.sim.road import lay_out
from spadework.tasks.driving.tracks.track import Track, TrackError

SETTINGS = {
    "generator": {"count": 768, "seed": 1},
    "traffic": {"count": 5, "spread": [100, 700], "lane_change_chance": 0.008},
    "endings": {"lap": False},
}
CHUNKS, ENVS, STEPS = 8, 256, 32  # a round's experience
MINIBATCHES, ROWS = 8, 2048  # and the part of it that is learnt from
WARM_UP = 15  # rounds in which only the critic learns
DISCOUNT, TRACE, SPREAD = 0.99, 0.9, np.float32([0.16, 0.6, 0.4])
MUON = Optimiser("muon", b2=0.99)


def sin(x: Array) -> Array:
    """A polynomial, which XLA vectorises. Its own sine is worked out one number at a time."""
    turns = jnp.round(x / np.pi)
    x, sign = x - np.pi * turns, 1 - 2 * (turns - 2 * jnp.floor(turns / 2))
    tail = -0.16666657 + x * x * (8.3330e-3 + x * x * (-1.98066e-4 + x * x * 2.6e-6))
    return sign * x * (1 + x * x * tail)


def widened(track: Track, rng: np.random.Generator) -> Track:
    """A third of the tracks become 15 to 28 m wide."""
    if rng.random() < 1 / 3:
        half = track.width / track.width.mean() * rng.uniform(15, 28) / 2
        with contextlib.suppress(TrackError):
            return Track.through(track.name, (track.left + track.right) / 2, half, half)
    return track


def judge(now: Any, params: Any) -> tuple[Array, Array]:
    """What the critic sees of one environment, and a step's reward there. A crash costs 1."""
    world, seen = now.state.world, now.observation
    cars, places, drivers, road = world.cars, world.places, world.drivers, params.roads[world.track]
    own, others = jax.tree.map(lambda x: x[0], cars), drivers.present.at[0].set(False)
    ahead, leftward, ranges = (table[0] for table in rays.bearings(cars, drivers.present))
    gap = jnp.where(others, -contact.overlap(params.car, own, cars)[0], 200)
    along, across = contact.gaps(places, road.length)[0], places.offset * places.half_width
    each = jnp.stack([
        jnp.ones(6), jnp.tanh(along / 10), along / 60, jnp.tanh(ahead / 15), jnp.tanh(leftward / 4),
        jnp.tanh((across - across[0]) / 3), places.offset, drivers.lane - places.offset, cars.speed / 10,
        (own.speed - cars.speed) / 15, 3 * jnp.sin(cars.heading - places.heading), 2 * jnp.exp(-gap / 2),
        jnp.exp(-jnp.abs(across - across[0]) / 2 - ranges / (5 + own.speed)) * 3,
        drivers.kind == traffic.PARKED, drivers.kind == traffic.LANE_CHANGE,
    ], 1) * (ranges < 120)[:, None]  # fmt: skip
    order = once(ranges * jnp.where(along < -5, 3, 1) + jnp.arange(6) * 1e-3)
    nearest = (order[:, None] > order).sum(1) == jnp.arange(3)[:, None]
    rows = road.row(places.gate[0] + jnp.array([0, 2, 4, 6, 9, 12, 16, 22]))
    margin = places.half_width[0] - jnp.abs(across[0])
    view = jnp.hstack([
        (nearest[..., None] * once(each)).sum(1).ravel(), seen[60:79] - 1, 10 * seen[0], 2 * seen[20],
        seen[21] - 1.5, 10 * own.slip, own.yaw_rate, 4 * own.steering, places.half_width[0] / 3 - 2,
        2 * jnp.exp(-margin), 2 * jnp.exp(-own.speed / 3), 6 * road.rows.turn[rows],
        own.speed / traffic.careful_speed(road, rows[0], params.car),
    ])  # fmt: skip

    def within(value: Array, limit: float) -> Array:
        return jnp.clip(1 - value / limit, 0, 1) ** 2

    risks = 0.03 * within(gap.min(), 1.5) + 0.015 * within(margin, 1) + 0.01 * within(own.speed, 5)
    return view, 3e-4 * seen[21] / 2 - risks


def value(critic: Any, view: Array) -> Array:
    return 0.2 * critic[1](critic[0](view))[..., 0]


def choose(mask: Any, new: Any, old: Any, where: Any = np.where) -> Any:
    return jax.tree.map(lambda a, b: where(mask.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old)


def take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda x: x[rows], tree)


def collect(task: Any, params: Any, nets: Any, now: Any, spare: Any, noise: Array) -> Any:
    """Drive `STEPS` decisions. An environment that crashes goes on from its `spare`."""

    def decide(now: Any, noise: Array) -> Any:
        mean = nets[0]({"": now.observation})
        action = task.interface.actions.to_task(mean + noise)
        after = jax.vmap(task.step, (0, 0, None))(now.state, action, params)
        view, reward = jax.vmap(judge, (0, None))(now, params)
        row = now.observation, view, mean, noise, value(nets[1], view), reward, after.done
        return choose(after.done, spare, after, jnp.where), row

    now, (*rows, values, rewards, crashed) = lax.scan(decide, now, noise)
    last = value(nets[1], jax.vmap(judge, (0, None))(now, params)[0])
    errors = rewards + jnp.where(crashed, -1, DISCOUNT * jnp.vstack([values[1:], last])) - values

    def back(later: Array, row: Any) -> tuple[Array, Array]:
        return (row[0] + DISCOUNT * TRACE * ~row[1] * later,) * 2

    advantage = lax.scan(back, 0 * last, (errors, crashed), reverse=True)[1]
    return now, crashed, rewards, (*rows, advantage + values, advantage)


@jax.jit
def learn(nets: Any, states: Any, batch: Any, spread: Array, rates: Array) -> Any:
    def loss(nets: Any) -> tuple[Array, Array]:
        seen, view, before, noise, target, advantage, weight = batch
        mean = nets[0]({"": seen})
        ratio = jnp.exp((((noise**2 - (before + noise - mean) ** 2) / spread**2).sum(1) / 2).clip(max=3))
        gain = jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage)
        moved = (((mean - before) / spread) ** 2).sum(1) / 2
        beyond = (jnp.maximum(jnp.abs(mean) - 1.3, 0) ** 2).sum(1)  # where no noise would be felt
        error = ((value(nets[1], view) - target) / 0.2) ** 2
        return (weight * (error - gain + 0.3 * moved + 0.002 * beyond)).mean(), (weight * moved).mean()

    gradients, moved = jax.grad(loss, has_aux=True)(nets)
    steps = [MUON.step(nets[i], clip_by_norm(gradients[i], 1), states[i], rates[i]) for i in range(2)]
    return *zip(*steps, strict=True), moved


def main(source: str, out: str, rounds: int) -> None:
    policy, rng, count = spadework.load(source), np.random.default_rng(0), CHUNKS * ENVS
    task = policy.make_task(settings=SETTINGS)
    params = task.params._replace(roads=jax.device_put(lay_out([widened(t, rng) for t in task.tracks])))
    drive = jax.jit(lambda *arguments: collect(task, *arguments))
    reset = jax.jit(jax.vmap(task.reset, (0, None)))

    def starts(number: int) -> Any:
        """A quarter are on an empty road."""
        new = jax.tree.map(np.array, reset(jax.random.split(jax.random.key(number), count), params))
        empty = rng.random(count) < 0.25
        new.state.world.drivers.present[empty, 1:] = False
        new.observation[empty, 24:60], new.observation[empty, 79:] = 1, 0
        return new

    nets = policy.actor.network, (DenseStack(rng, (82, 128, 128)), Dense(rng, 128, 1, 0.1))
    states = tuple(map(MUON.init, nets))
    now, trouble = starts(0), starts(1)
    earlier, unbroken, replayed, stored = now, np.ones(count, bool), np.zeros(count, bool), 0
    for number in range(rounds):
        left = min(1, 1.5 * (1 - number / rounds))
        spread, rates = SPREAD * (0.6 + 0.4 * left), left * np.float32([3e-4 * (number >= WARM_UP), 2e-3])
        if number % 4 == 0:
            fresh = starts(number + 2)
        again = rng.random(count) < min(0.55, stored / 400)
        practice = take(trouble, rng.integers(np.clip(stored, 1, count), size=count))
        spare = choose(again, practice, take(fresh, rng.permutation(count)))
        noise = spread * rng.standard_normal((CHUNKS, STEPS, ENVS, 3), np.float32)
        parts = [
            drive(params, nets, *take((now, spare), slice(i * ENVS, (i + 1) * ENVS)), noise[i])
            for i in range(CHUNKS)
        ]
        after = jax.tree.map(lambda *x: np.concatenate(x), *(part[0] for part in parts))
        crashed, rewards, rows = jax.tree.map(lambda *x: np.concatenate(x, 1), *(part[1:] for part in parts))

        # Keep a state from before each crash, and some near misses. Keeping those of replays too would fill
        # the store with hopeless cases.
        ended, near = crashed.any(0), (rewards.min(0) < -0.012) & (rng.random(count) < 0.3)
        failed = np.flatnonzero(~replayed & (unbroken & (ended | near) | (crashed.argmax(0) > 24)))
        slots, stored = (stored + np.arange(len(failed))) % count, stored + len(failed)
        before = take(choose(unbroken, earlier, now), failed)
        for kept, new in zip(jax.tree.leaves(trouble), jax.tree.leaves(before), strict=True):
            kept[slots] = new
        cut = rng.random(count) < np.where(replayed | (after.observation[:, 33:51].min(1) > 0.5), 0.22, 0.1)
        earlier, unbroken, now = now, ~cut & ~ended, choose(cut, spare, after)
        replayed = np.where(unbroken, replayed, again)

        # Most steps teach nothing. Draw them by their surprise, and weight them to undo that.
        *rows, advantage = (x.reshape(-1, *x.shape[2:]) for x in rows)
        advantage = (advantage - advantage.mean()) / advantage.std()
        chance = np.abs(advantage, dtype=float) + 0.3 * np.abs(advantage).mean()
        marks = (np.arange(MINIBATCHES * ROWS) + rng.random()) * chance.sum() / (MINIBATCHES * ROWS)
        drawn = rng.permutation(np.searchsorted(chance.cumsum(), marks).clip(max=len(chance) - 1))
        batch = *rows, advantage, np.float32(chance.mean() / chance)
        for some in drawn.reshape(MINIBATCHES, ROWS):
            nets, states, moved = learn(nets, states, take(batch, some), spread, rates)
        if number % 20 == 19 or number == rounds - 1:
            replace(policy, actor=replace(policy.actor, network=nets[0])).save(out)
            print(f"round {number + 1}: KL {moved:.4f}, {stored} crashes or near misses", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a run or a policy, with observation=115")
    parser.add_argument("out", help="the policy file to write")
    parser.add_argument("--rounds", type=int, default=600, help="of 65,536 steps each")
    with mock.patch.multiple(jnp, sin=sin, cos=lambda x: sin(x + np.pi / 2)):
        main(**vars(parser.parse_args()))
