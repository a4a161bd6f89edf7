"""The field of pillars, against Shapely."""

import jax
import numpy as np
import pytest
import shapely

from spadework.tasks.quadrotor.sim import pillars

START, GOAL = (-9.0, 1.0), (9.0, -2.0)


@pytest.fixture(scope="module")
def fields():
    uniform = np.random.default_rng(0).random((200, pillars.DRAWS), np.float32)
    return np.array(jax.jit(jax.vmap(lambda numbers: pillars.place(numbers, START, GOAL)))(uniform))


def test_pillars_keep_their_gaps(fields):
    assert np.mean(fields[:, 2] > 0) > 0.97
    for field in fields:
        x, y, radius = field[:, field[2] > 0]
        assert radius.min() >= 0.2 and radius.max() <= 0.6
        assert (abs(x) + radius).max() <= 10 and (abs(y) + radius).max() <= 5
        x, y, radius = np.hstack([[x, y, radius], np.transpose([(*START, 0), (*GOAL, 0)])])
        gaps = np.hypot(x - x[:, None], y - y[:, None]) - radius - radius[:, None]
        assert gaps[np.triu_indices(len(x), 1)].min() >= 1.2 - 1e-5


def test_rays_and_clearance_agree_with_shapely(fields):
    rng, scan, clearance = np.random.default_rng(1), jax.jit(pillars.scan), jax.jit(pillars.clearance)
    for field in fields[:20]:
        discs = shapely.union_all(shapely.buffer(shapely.points(field[:2].T), field[2], quad_segs=256))
        free = shapely.box(-10, -5, 10, 5) - discs
        here, heading = rng.uniform((-10, -5), (10, 5)), rng.uniform(0, 2 * np.pi)
        craft = shapely.Point(here)
        if not free.contains(craft):
            assert clearance(field, here) < -0.4
            continue
        assert clearance(field, here) == pytest.approx(craft.distance(free.boundary) - 0.4, abs=1e-4)
        angles = heading + np.arange(32) * np.pi / 16
        ends = here + 5 * np.transpose([np.cos(angles), np.sin(angles)])
        hits = [craft.distance(shapely.LineString([here, end]) & free.boundary) for end in ends]
        found = scan(field, here, (np.cos(heading), np.sin(heading)))
        assert 5 * np.array(found) == pytest.approx(np.nan_to_num(hits, nan=5), abs=2e-3)
