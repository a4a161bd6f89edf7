"""Seeded circuits: straights between corners, sweepers, hairpins, chicanes and esses, run either way round.

A layout is drawn freely. Its corners are then stretched to make one full turn, and its straights to make it
close. Most layouts cross themselves and are dropped, so many are drawn at once.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import shapely

from spadework.tasks.driving.tracks.arcs import chords, trace
from spadework.tasks.driving.tracks.track import Track, TrackError

BENDS = {  # share, radius in m, degrees turned, and the part of that turn in each of three arcs
    "corner": (0.30, (8, 70), (50, 130), (0.3, 0.4, 0.3)),
    "sweeper": (0.20, (50, 300), (30, 170), (0.3, 0.4, 0.3)),
    "kink": (0.10, (25, 900), (8, 40), (0.3, 0.4, 0.3)),
    "hairpin": (0.20, (7, 30), (135, 200), (0.2, 0.6, 0.2)),
    "chicane": (0.12, (8, 40), (40, 100), (1, -1.25, 0.25)),
    "esses": (0.08, (25, 130), (35, 80), (0.7, -1.4, 0.9)),
}
MAX_BENDS = 16
STRAIGHTS = (20, 1100)  # m
LENGTHS = (1500, 7000)  # m
WIDTHS = (7.5, 18.0)  # m, the mean over a lap
_BATCH = 512


def generate(count: int, seed: int) -> list[Track]:
    """A larger count gives the same tracks, and more."""
    return list(itertools.islice(_tracks(seed), count))


def _tracks(seed: int) -> Iterator[Track]:
    rng = np.random.default_rng(seed)
    number = 0
    while True:
        for lengths, turns in _layouts(rng):
            ring = shapely.linearrings(trace(lengths, turns, 12)[0][:-1].view(float).reshape(-1, 2))
            if not ring.is_simple:
                continue
            centre, distance = (values[:-1] for values in trace(lengths, turns, 1))
            try:
                track = Track.through(f"generated {seed}-{number}", centre, *_widths(rng, distance))
            except TrackError:
                continue
            edges = [edge.view(float).reshape(-1, 2) for edge in (track.left, track.right)]
            if shapely.multilinestrings([shapely.linearrings(edge) for edge in edges]).is_simple:
                number += 1
                yield track


def _layouts(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The lengths and turns of the pieces of closed circuits."""
    shares, radii, degrees, parts = (np.array(column) for column in zip(*BENDS.values(), strict=True))
    shape = _BATCH, MAX_BENDS
    kind = rng.choice(len(BENDS), shape, p=shares)
    used = np.arange(MAX_BENDS) < rng.integers(7, MAX_BENDS + 1, (_BATCH, 1))
    side = np.where(rng.random(shape) < 0.68, 1, -1) * used
    turns = (side * np.radians(rng.uniform(*np.moveaxis(degrees[kind], -1, 0))))[..., None] * parts[kind]
    radius = np.exp(rng.uniform(*np.moveaxis(np.log(radii[kind]), -1, 0)))[..., None]
    radius = radius * (1 + 3 * rng.random((*shape, 3)) ** 3 * [1, 0, 1])  # bends may tighten or open

    stretch = (2 * np.pi - turns.sum((1, 2))) / np.abs(turns).sum((1, 2))
    turns = turns + stretch[:, None, None] * np.abs(turns)
    lengths = np.insert(radius * np.abs(turns), 0, 0, axis=-1).reshape(_BATCH, -1)
    turns = np.insert(turns, 0, 0, axis=-1).reshape(_BATCH, -1) * rng.choice([-1, 1], (_BATCH, 1))
    headings = turns.cumsum(1) - turns

    drawn = np.exp(rng.uniform(np.log(STRAIGHTS[0]), np.log(STRAIGHTS[1]), shape)) * used
    straights, gap = _close(drawn, np.exp(1j * headings[:, ::4]), chords(lengths, turns, headings).sum(1))
    lengths[:, ::4] = straights
    total = lengths.sum(1)
    good = (np.abs(stretch) < 0.15) & (gap < 1e-6) & (straights.max(1) < 1.3 * STRAIGHTS[1])
    for row in np.flatnonzero(good & (LENGTHS[0] < total) & (total < LENGTHS[1])):
        real = lengths[row] > 1e-9
        yield lengths[row, real], turns[row, real]


def _close(straights: np.ndarray, directions: np.ndarray, bends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method: lengthen the straights that point homeward and shorten the rest. Also the gap left."""
    for _ in range(10):
        gap = bends + (straights * directions).sum(1)
        total, skew = straights.sum(1), (straights * directions**2).sum(1)
        pull = 2 * (skew * gap.conj() - total * gap) / (total**2 - np.abs(skew) ** 2 + 1e-9)
        straights = straights * np.exp((pull[:, None] * directions.conj()).real.clip(-0.7, 0.7))
    return straights, np.abs(bends + (straights * directions).sum(1))


def _widths(rng: np.random.Generator, distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw the widths to the right and the left: constant on some tracks, and on most varying separately."""
    half = np.exp(rng.uniform(*np.log(WIDTHS))) / 2
    variety = max(0, rng.uniform(-0.1, 0.35))

    def smooth_noise(metres: float) -> np.ndarray:
        knots = np.sort(rng.uniform(0, distance[-1], int(distance[-1] / metres)))
        knots += np.arange(len(knots)) * metres / 2  # no sudden steps
        period = distance[-1] * 1.5
        return np.interp(1.5 * distance, knots, rng.uniform(-1, 1, len(knots)), period=period)

    common = 0.7 * smooth_noise(200)
    right, left = (half * np.exp(variety * (common + 0.4 * smooth_noise(60))) for _ in range(2))
    return right, left
