"""The volumes between the ground and a design, integrated over cells that follow its edges."""

from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.surface import Heaped
from spadework.earthworks.planning import quadrature
from spadework.earthworks.planning.design import Design, Levels

_WIDEST = 0.8  # metres across a first cell, unless that would make more than `_MOST`
_MOST = 600_000
_TOLERANCE = 1e-5  # the share of a figure by which one cell may be in doubt
_ROUNDS, _SPLITS = 6, 50_000  # of quartering doubtful cells, and the most that one round takes
_CHUNK = 20_000  # cells whose levels are looked up at once


class Volumes(NamedTuple):
    """For each feature, where its level wins. Cut and fill are measured from the ground less its topsoil."""

    cut: np.ndarray
    fill: np.ndarray
    area: np.ndarray
    deepest: np.ndarray
    """Metres below the ground."""
    topsoil: np.ndarray
    strata: np.ndarray
    """[feature, stratum]: the part of the cut that lies in each."""


def cut_depths(design: Design, levels: Levels, points: np.ndarray) -> np.ndarray:
    """Metres of cut below any topsoil that is still there, at the `points` that the levels are of.

    They are negative in fill, and 0 where the ground is not disturbed.
    """
    fills = np.array([feature.fills for feature in design.job.features])[levels.feature]
    depth = levels.ground - design.topsoil(points) - levels.design
    # A pit's batter that comes up through the topsoil is not made good with fill.
    return np.where((levels.feature >= 0) & ((depth > 0) | fills | (levels.design > levels.ground)), depth, 0)


def volumes(design: Design) -> Volumes:
    """Cells end at every step in the design, so that areas are exact and a cell over one plane is too.

    A cell whose centre disagrees with its corners holds a kink. It is quartered until the doubt is small
    beside that feature's own figure, so a little fill is measured as well as a large cut.
    """
    count = len(design.extents)
    totals = np.zeros((3 + len(design.job.strata) + bool(design.job.progress), count + 1))
    deepest, todo = np.zeros(count + 1), _first_cells(design)
    for rounds_left in reversed(range(_ROUNDS + 1)):
        parts = [_sample(design, todo[at : at + _CHUNK], deepest) for at in range(0, len(todo), _CHUNK)]
        if not parts:
            break
        depth, owner, weight, *more = map(np.concatenate, zip(*parts, strict=True))
        values = np.maximum(depth, 0), np.maximum(-depth, 0), (owner < count).astype(np.float32), *more
        sums = totals + [np.bincount(owner.ravel(), (each * weight).ravel(), count + 1) for each in values]
        scale = np.maximum(sums, 1e-3 * sums[:2].sum(0) + 1e-6)
        scale[:, count] = np.inf
        mixed = (owner != owner[:, :1]).any(1)
        doubt = np.zeros(len(todo))
        for value, figure in zip(values, scale, strict=True):
            bend = np.where(mixed, value.max(1) / 4, np.abs(value[:, 1:].mean(1) - value[:, 0]))
            doubt = np.maximum(doubt, bend * weight.sum(1) / figure[owner].min(1))
        split = np.flatnonzero(doubt > _TOLERANCE)
        split = np.sort(split[np.argsort(-doubt[split])[: _SPLITS if rounds_left else 0]])
        weight[split] = 0
        totals += [np.bincount(owner.ravel(), (each * weight).ravel(), count + 1) for each in values]
        todo = quadrature.divided(todo[split], *np.full((2, len(split)), 2))
    _note_deepest(design.at(np.concatenate([each.inside_edge for each in design.formations])), deepest)
    cut, fill, area, *more = totals[:, :count]
    topsoil = more.pop() if design.job.progress else area * design.job.soil.topsoil
    return Volumes(cut, fill, area, deepest[:count], topsoil, np.reshape(more, (len(more), count)).T)


def _first_cells(design: Design) -> np.ndarray:
    ground, areas = design.job.original_ground, shapely.area(design.extents)
    each = np.clip(50_000 / len(areas), 100, 1000)
    sizes = np.minimum(np.sqrt(areas / each), max(_WIDEST, np.sqrt(areas.sum() / _MOST)))
    breaks = [each.feature.floor.boundary for each in design.formations if each.battered]
    if ground.outline is not None and not ground.outline.is_empty:
        work = shapely.box(*shapely.total_bounds(design.extents))
        parts = shapely.get_parts(ground.outline.boundary & work)
        breaks += list(parts[shapely.length(parts) > 0])
    if isinstance(ground, Heaped):
        breaks += [pile.boundary for pile in ground.areas]
    if progress := design.job.progress:
        breaks += [area.boundary for area in (progress.stripped, *dict(progress.finished).values()) if area]
    return quadrature.cover(design.extents, sizes, breaks)


def _sample(design: Design, some: np.ndarray, deepest: np.ndarray) -> tuple[np.ndarray, ...]:
    """[cell, sample]: the depth of cut, the feature (one past the last for none), the area, the depth of each
    stratum and, on a job that is under way, that of the topsoil."""
    points, weight = quadrature.samples(some)
    levels = design.at(points := points.reshape(-1, 2))
    _note_deepest(levels, deepest)
    owner, depth = (levels.feature % len(deepest)).astype(np.int32), cut_depths(design, levels, points)
    more = [*design.strata(points, levels.design + depth, levels.design)] if design.job.strata else []
    more += [design.topsoil(points)] if design.job.progress else []
    return tuple(each.reshape(-1, 5) for each in (depth, owner, weight, *more))


def _note_deepest(levels: Levels, deepest: np.ndarray) -> None:
    np.fmax.at(deepest, levels.feature, levels.ground - levels.design)
