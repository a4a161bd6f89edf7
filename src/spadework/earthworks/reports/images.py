"""The masks and [rows, cols, 3] images that the panels are made of."""

from functools import lru_cache

import numpy as np

from spadework.earthworks.grid.plans.outlines import surroundings
from spadework.earthworks.grid.plans.plan import Plan, Waypoint
from spadework.earthworks.grid.tiling.tiles import Grid
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.pictures.terrain import Terrain
from spadework.earthworks.reports.shapes import outline_of


@lru_cache(maxsize=1)
def fixed_margins(plan: Plan) -> np.ndarray:
    """Tiles that the clearances from structures and utilities keep the tracks off."""
    site = plan.site
    if not site.survey:
        return site.obstacles
    margins, (structures, utilities) = site.survey.clearances, surroundings(site)
    barred = structures.buffer(margins.track_to_structure)
    if not margins.cross_utilities:
        barred |= utilities.buffer(margins.utility_buffer)
    return Grid(site.shape, site.tile_size).centres(barred)


def pit_margin(plan: Plan, heights: np.ndarray) -> np.ndarray:
    site = plan.site
    setback = site.survey.clearances.track_to_pit if site.survey else 0
    pit = outline_of(np.argwhere(heights < 0), site.tile_size)
    return Grid(site.shape, site.tile_size).centres(pit.buffer(setback, quad_segs=2))


def change_counts(plan: Plan, works: list[Waypoint]) -> np.ndarray:
    counts = np.zeros(plan.site.shape, np.int32)
    for work in works:
        counts[tuple(work.tiles.T)] += 1
    return counts


def terrain(plan: Plan, heights: np.ndarray) -> np.ndarray:
    return np.array(Terrain(plan.site, max(plan.site.shape)).paint(heights))


def piles(heights: np.ndarray) -> list[tuple[np.ndarray, str]]:
    return [(heights >= units, palette.pile_colour(units)) for units in range(1, palette.PILE_TOP + 1)]


def plain_ground(plan: Plan) -> np.ndarray:
    blank = np.broadcast_to(palette.rgb(palette.GROUND), (*plan.site.shape, 3))
    return paint(blank, (plan.site.obstacles, palette.NO_DUMP))


def paint(base: np.ndarray, *coats: tuple[np.ndarray, str]) -> np.ndarray:
    image = base.copy()
    for mask, colour in coats:
        image[mask] = palette.rgb(colour)
    return image
