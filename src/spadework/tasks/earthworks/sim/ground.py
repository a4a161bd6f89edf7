"""Sites as the simulator holds them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from spadework.earthworks.grid.site import Site
from spadework.tasks.earthworks.sim import bits
from spadework.tasks.earthworks.sim.tables import Tables

PILE, DUG, TARGET, ZONE, OBSTACLE, DUMPABLE = range(6)  # the planes; only the first two change
DEEP, CORE = 6, 7  # targets well inside a pit, and those too far in to be reached from outside it


class Ground(NamedTuple):
    """One site, on a canvas that may be larger. Ground off the site is an obstacle."""

    planes: Any
    """uint32 [8, words, rows], padded by `Tables.margin`."""
    heights: Any
    """[canvas rows, canvas cols]."""
    haul: Any
    """uint8, like `heights`: tiles to the nearest ground where soil may stay."""
    shape: Any
    axes: Any
    """[n, 4] trench axes: A, B, C with A² + B² = 1, and the heading in right angles. Unused: C = inf."""
    has_zone: Any
    targets: Any
    left: Any
    """Target tiles not dug."""
    stray: Any
    """Pile tiles outside the dump zone, if there is one."""


def canvas(shape: Sequence[int], tables: Tables) -> tuple[int, int]:
    """Sizes are rounded up so that similar sites share compiled code."""
    rows, cols = (max(-(-side // 32), tables.cell) * 32 for side in shape)
    return rows, cols


def lay_out(sites: Sequence[Site], tables: Tables) -> Ground:
    """Sites stacked along a first axis, in NumPy. Heights take the smallest type that holds them."""
    size = canvas(np.max([site.shape for site in sites], axis=0).tolist(), tables)
    geometry, (top, left) = tables.geometry, tables.margin
    padded = np.zeros((CORE + 1, size[0] + 2 * top, size[1] + 2 * left), bool)
    highest = max(site.heights.max() for site in sites)
    planes = np.empty((len(sites), *bits.pack(padded).shape), np.uint32)
    heights = np.zeros((len(sites), *size), np.int8 if highest < 128 else np.int32)
    hauls = np.zeros(heights.shape, np.uint8)
    axes = np.tile(
        np.array([0, 0, np.inf, 0], np.float32), (len(sites), max(3, *(len(s.trench_axes) for s in sites)), 1)
    )
    counts = np.zeros((len(sites), 4), np.int32)
    for i, site in enumerate(sites):
        rows, cols = site.shape
        pile, target, zone = site.heights > 0, site.target < 0, site.target > 0
        has_zone = zone.any()
        haul = np.minimum(distance_transform_edt(~zone if has_zone else target).round(), 255)
        inside = haul if (zone | target).all() else distance_transform_edt(target)
        deep, core = inside > geometry.min_reach / 2, inside > geometry.max_reach - geometry.length / 2
        padded[:], padded[OBSTACLE] = False, True
        layers = pile, site.heights < 0, target, zone, site.obstacles, site.dumpable, deep, core
        padded[:, top : top + rows, left : left + cols] = layers
        planes[i], heights[i, :rows, :cols], hauls[i, :rows, :cols] = bits.pack(padded), site.heights, haul
        lines = site.trench_axes
        axes[i, : len(lines), :3] = lines / np.hypot(lines[:, :1], lines[:, 1:2])
        axes[i, : len(lines), 3] = np.arctan2(-lines[:, 0], -lines[:, 1]) / (np.pi / 2)
        counts[i] = has_zone, target.sum(), site.to_dig.sum(), has_zone * (pile & ~zone).sum()
    shapes = np.array([site.shape for site in sites], np.int32)
    return Ground(planes, heights, hauls, shapes, axes, counts[:, 0] > 0, *counts[:, 1:].T)


def site_of(ground: Ground, tables: Tables) -> Site:
    """One site's layers as they are now."""
    (top, left), (rows, cols) = tables.margin, ground.shape
    words = np.ascontiguousarray(np.swapaxes(ground.planes, 1, 2), "<u4")
    layers = np.unpackbits(words.view(np.uint8), axis=2, bitorder="little")[:, top:, left:][:, :rows, :cols]
    target = layers[ZONE].astype(np.int8) - layers[TARGET]
    return Site(target, layers[OBSTACLE], layers[DUMPABLE], ground.heights[:rows, :cols])
