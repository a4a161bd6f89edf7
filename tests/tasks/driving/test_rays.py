"""Places and ranges, against Shapely and worked numbers."""

import jax
import numpy as np
import pytest
import shapely
from circuits import figure_of_eight, stadium, stadium_line
from support import shared

from spadework.tasks.driving.sim import rays
from spadework.tasks.driving.sim.car import Motion
from spadework.tasks.driving.sim.observe import RAYS, REACH
from spadework.tasks.driving.sim.road import lay_out, local
from spadework.tasks.driving.tracks.files import load_track
from spadework.tasks.driving.tracks.generate import generate
from spadework.tasks.driving.tracks.track import Track, ahead

ANGLES = np.radians(RAYS, dtype=np.float32)
CARS = 200


@pytest.fixture(scope="module")
def tracks():
    box = np.concatenate(
        [np.arange(0, 100, 2) * 1j**side + corner for side, corner in enumerate([0, 100, 100 + 100j, 100j])]
    )
    far = Track.through("far", stadium_line() + 650_000 + 5_300_000j, 6, 6)
    made = [stadium(), figure_of_eight(), Track.through("box", box, 8, 8), far, *generate(3, 0)]
    return {track.name: track for track in made}


@jax.jit
def _sense(roads, track, gate, x, y, heading):
    def one(gate, x, y, heading):
        road = roads[track]
        place = road.locate(gate, x, y)
        return place, rays.cast(road, place, Motion(x, y, 0, 0, heading, 0, 0), ANGLES)

    return jax.vmap(one)(gate, x, y, heading)


def sense(tracks, track, gate, point, heading):
    every = list(dict.fromkeys([*tracks.values(), track]))
    values = (np.resize(np.float32(v), CARS) for v in (np.real(point), np.imag(point), heading))
    return jax.device_get(
        _sense(lay_out(every), every.index(track), np.resize(np.int32(gate), CARS), *values)
    )


def scatter(track, rng):
    """Cars anywhere on the road. Half face any way, and half roughly along the road, onward or back."""
    gate, (part, across) = rng.integers(len(track.left), size=CARS), rng.uniform(0.01, 0.99, (2, CARS))
    left, right = (edge[gate] + part * (ahead(edge) - edge)[gate] for edge in local(track))
    along = track.heading[gate] + rng.normal(0, 0.05, CARS) + np.pi * rng.integers(2, size=CARS)
    heading = np.where(np.arange(CARS) % 2, along, rng.uniform(-np.pi, np.pi, CARS))
    return gate, part, 2 * across - 1, right + across * (left - right), np.float32(heading)


def exact(edges, point, heading):
    """The nearest crossing of each ray with these lines."""
    ends = point + REACH * np.exp(1j * (heading - ANGLES.astype(float)))
    lines = shapely.linestrings([[(point.real, point.imag), (end.real, end.imag)] for end in ends])
    found = shapely.distance(shapely.Point(point.real, point.imag), shapely.intersection(lines, edges))
    return np.nan_to_num(found, nan=REACH)


def check(tracks, track, own_stretch=None):
    rng = np.random.default_rng(0)
    gate, part, offset, points, headings = scatter(track, rng)
    place, ranges = sense(tracks, track, gate + rng.integers(-2, 3, CARS), points, headings)
    assert np.array_equal(place.gate, gate)
    assert place.offset == pytest.approx(offset, abs=1e-3)
    assert place.distance == pytest.approx(track.distance[gate] + part * track.steps[gate], abs=0.02)
    expected = []
    for own, point, heading in zip(gate, points, headings, strict=True):
        reach = np.arange(own - own_stretch, own + own_stretch) if own_stretch else range(len(track.left) + 1)
        sides = (edge.take(reach, mode="wrap") for edge in local(track))
        edges = shapely.multilinestrings([shapely.linestrings(side.real, side.imag) for side in sides])
        expected.append(exact(edges, point, heading))
    # A ray that grazes an edge turns float32's rounding into centimetres.
    assert ranges == pytest.approx(np.array(expected), abs=0.1)
    assert np.median(np.abs(ranges - expected)) < 1e-3


@pytest.mark.parametrize("name", ["Norisring", "Spielberg"])
def test_rays_on_real_circuits(tracks, name):
    check(tracks, load_track(shared("driving", "tracks", f"{name}.csv")))


@pytest.mark.parametrize("name", ["box", "far", "generated 0-0", "generated 0-1", "generated 0-2"])
def test_rays_on_made_circuits(tracks, name):
    check(tracks, tracks[name])


def test_where_the_road_crosses_itself_rays_see_only_their_own_level(tracks):
    check(tracks, tracks["eight"], own_stretch=len(tracks["eight"].left) // 4 + 2)


def test_centred_on_a_straight(tracks):
    place, ranges = sense(tracks, tracks["stadium"], 20, 102, 0)
    assert ranges[0] == pytest.approx(6 / np.maximum(np.abs(np.sin(ANGLES)), 6 / 200), rel=1e-5)
    assert (place.offset[0], place.distance[0], place.heading[0]) == pytest.approx((0, 102, 0), abs=1e-4)


def test_left_is_positive_and_the_first_ray_points_left(tracks):
    place, ranges = sense(tracks, tracks["stadium"], 20, [102 + 3j, 102 - 6.6j], 0)
    assert place.offset[:2] == pytest.approx([0.5, -1.1])
    assert ranges[0, [0, -1]] == pytest.approx(np.sqrt(2) * np.array([3, 9]))
    assert (ranges[1] == -1).all()


def test_distance_counts_on_over_the_line_both_ways(tracks):
    track = tracks["stadium"]
    place, _ = sense(tracks, track, [len(track.left) - 1, 0], [1, -1], 0)
    assert place.distance[:2] == pytest.approx([track.length + 1, -1], abs=0.01)


def test_what_a_step_reads_does_not_grow_with_the_track():
    assert lay_out([stadium(straight=300)]).sight == lay_out([stadium(straight=20_000)]).sight


def test_opponent_sectors():
    bearings = np.radians([-5, 5, 5, 95, -175, 175, 45, 65])  # clockwise from the nose
    points = np.append(0, np.array([10, 30, 20, 40, 50, 60, 250, 5]) * np.exp(1j * (1 - bearings)))
    cars = Motion(points.real, points.imag, 0, 0, np.ones(9), 0, 0)
    found = np.asarray(jax.jit(rays.opponents)(cars, np.arange(9) < 8))
    assert {i: round(found[i]) for i in np.flatnonzero(found < 200)} == {
        17: 10,
        18: 20,
        27: 40,
        0: 50,
        35: 60,
    }
    assert found.max() == 200
