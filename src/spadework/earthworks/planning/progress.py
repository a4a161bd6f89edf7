"""From an as-dug survey to the job that is left, its progress and its over-dig.

The survey is judged at its own points, since between them it blurs every vertical face.
"""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.job import Job
from spadework.earthworks.model.progress import FeatureProgress, Patched, Progress
from spadework.earthworks.model.surface import Dem, Tin
from spadework.earthworks.model.triangles import doubled_areas
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.volumes import volumes
from spadework.utils.errors import InputError

ASIDE = 0.1  # metres by which a surveyed point may be out of place in plan
SPEAKS_FOR = 1.5  # metres round a point within which it tells for a feature that has no nearer one
MOST_POINTS = 400_000  # that are taken from a grid
BESIDE = 3.0  # metres from the work past which lower ground is not its over-dig
_AROUND = ASIDE * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
_OUTLIER = 3  # tolerances by which a point may be out, if those round it are right on average
_NEIGHBOURS = 9
_FAR_OUT = 1.0  # metres by which the ground beside the work differs, when a survey is on another datum


class _Judged(NamedTuple):
    """For each point of the survey."""

    level: np.ndarray
    """Without its noise, where it agrees with a stage of the work."""
    feature: np.ndarray
    untouched: np.ndarray
    finished: np.ndarray
    """Where the work changes the level little or nothing, a point is both."""
    slight: np.ndarray
    """It is in the work, which changes the level there by no more than the noise."""
    stripped: np.ndarray
    over_dig: np.ndarray
    """Metres."""


def remaining(job: Job) -> Job:
    """The job on the ground that its as-dug survey shows, with its `progress`. The design stays as it was."""
    assert job.as_dug is not None
    design = Design(job.as_designed())
    survey = _near_work(design, job.as_dug.surface)
    xy, faces = survey.points[:, :2], survey.faces
    beside = ~shapely.intersects_xy(shapely.union_all(shapely.buffer(design.extents, BESIDE)), *xy.T)
    findings = _datum_findings(design.job, survey, beside, job.as_dug.tolerance)
    judged = _judge(design, survey, job.as_dug.tolerance)
    judged.over_dig[beside] = 0
    names = np.array([each.name for each in job.features] + [None], object)

    def area(chosen: np.ndarray) -> shapely.Geometry:
        return Tin(points=survey.points, faces=faces[chosen]).outline if chosen.any() else shapely.Polygon()

    done, finished = np.zeros(len(faces), bool), []
    shown = np.unique(judged.feature[judged.finished & ~judged.untouched & (judged.feature >= 0)])
    for name in dict.fromkeys(names[shown]):
        own = _finished(xy, judged, (names == name)[judged.feature])[faces]
        # A long triangle may span a stretch of trench in which nothing was surveyed.
        wide = all(job.features[index].is_bulk for index in shown[names[shown] == name])
        done |= (chosen := (own > 0).any(1) & (own >= (0 if wide else 1)).all(1))
        finished.append((name, area(chosen)))
    votes = np.where(judged.stripped, 1, -1) * (judged.feature >= 0)
    stripped = done | (judged.stripped[faces].any(1) & (votes[faces].sum(1) >= 0))
    patch = Tin.of_faces(np.c_[xy, judged.level], faces[~judged.untouched[faces].all(1)])
    progress = Progress(finished=tuple(finished), stripped=area(stripped & bool(job.soil.topsoil)))
    rest = design.job.model_copy(
        update={"ground": Patched(base=job.original_ground, patch=patch), "progress": progress}
    )

    rows = _measured(design, Design(rest), survey, judged)
    note = (
        f"The as-dug survey shows {rows[-1].done:.0%} of the work done, and all figures are for the rest. "
        f"Ground within {job.as_dug.tolerance:g} m of the design is finished (as_dug.tolerance)"
    )
    return rest.model_copy(
        update={
            "progress": progress.model_copy(update={"total": rows[-1], "features": tuple(rows[:-1])}),
            "findings": (
                *job.findings,
                *findings,
                *(_over_dig(job, each) for each in rows[:-1] if each.over_dig_place),
            ),
            "defaults": (*job.defaults, note),
        }
    )


def _near_work(design: Design, surface: Tin | Dem) -> Tin:
    """The survey as triangles, where it lies on the site and on the original ground."""
    job = design.job
    work = shapely.GeometryCollection([*design.extents, *filter(None, [job.site.boundary])])
    surface = surface.cropped(work.envelope.buffer(0 if job.site.boundary else 50).envelope)
    if isinstance(surface, Dem):
        cell, known = np.hypot(*surface.steps[0]), np.isfinite(surface.heights).sum()
        step = max(math.ceil(math.sqrt(known / MOST_POINTS)), round(ASIDE / cell), 1)
        heights = surface.heights[::step, ::step]
        places = np.indices(heights.shape).reshape(2, -1)[::-1].T * step @ surface.steps + surface.origin
        index = np.arange(heights.size).reshape(heights.shape)
        corners = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1)
        points, faces = np.c_[places, heights.ravel()], corners[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    else:
        points, faces = surface.points, surface.faces
    known = ~np.isnan(points[:, 2] + job.ground.levels(points[:, :2]))
    survey = Tin.of_faces(points, faces[known[faces].all(1)])
    if not (len(survey.faces) and shapely.intersects(design.extents, survey.outline).any()):
        raise InputError("the as-dug survey covers none of the work; check its columns, units and grid")
    return survey


def _judge(design: Design, survey: Tin, tolerance: float) -> _Judged:
    """Each stage of the work gives a point a range of levels: those at it and a little to each side of it."""
    job, xy, z = design.job, survey.points[:, :2], survey.points[:, 2]
    grounds, designs, _, owners = np.array([design.at(xy + step) for step in _AROUND]).swapaxes(0, 1)
    feature = np.where(owners[0] >= 0, owners[0], owners.max(0)).astype(int)
    bares = grounds - job.soil.topsoil * (owners >= 0)
    only_cut = np.array([not each.fills for each in job.features])[feature] & (designs[0] <= grounds[0])
    # A pit's batter that comes up through the topsoil stays at the depth of the strip.
    designs = np.vstack([designs, np.where(only_cut, np.minimum(designs[0], bares[0]), designs[0])])
    stages = [grounds, designs, bares]
    if 0 < len(bulk := tuple(each for each in job.features if each.is_bulk)) < len(job.features):
        stages.append(Design(job.model_copy(update={"features": bulk})).at(xy).design[None])

    neighbours = KDTree(xy).query(xy, min(_NEIGHBOURS, len(xy)))[1]
    nearest = np.array([z.clip(np.nanmin(each, axis=0), np.nanmax(each, axis=0)) for each in stages])
    errors = np.array([_steady(z - each, neighbours, tolerance) for each in nearest])
    best, agrees = (errors.argmin(0), np.arange(len(z))), errors.min(0) <= tolerance
    untouched, finished = agrees & (np.abs(nearest[:2] - nearest[best]) <= tolerance)
    exact = np.array([each[0] for each in stages])[best]
    level = np.where(np.abs(exact - z) <= _OUTLIER * tolerance, exact, nearest[best])
    over_dig = np.maximum(np.nanmin(np.vstack([designs, bares]), axis=0) - z, 0) * ~agrees
    finished |= only_cut & (over_dig > 0)
    lowered, raised = z < grounds[0] - job.soil.topsoil / 2, (z > grounds[0]) & (designs[0] > grounds[0])
    stripped = (feature >= 0) & ~untouched & (lowered | raised | finished)
    slight = (feature >= 0) & (np.nanmax(np.abs(designs[:-1] - grounds), axis=0) <= _OUTLIER * tolerance)
    return _Judged(np.where(agrees, level, z), feature, untouched, finished, slight, stripped, over_dig)


def _steady(error: np.ndarray, neighbours: np.ndarray, tolerance: float) -> np.ndarray:
    """The size of each error: for one that is a little out, that of the mean of like ones round it."""
    small = np.abs(error) <= _OUTLIER * tolerance
    mean = (error * small)[neighbours].sum(1) / np.maximum(small[neighbours].sum(1), 1)
    return np.where(small, np.minimum(np.abs(error), np.abs(mean)), np.abs(error))


def _datum_findings(job: Job, survey: Tin, beside: np.ndarray, tolerance: float) -> list[Finding]:
    """Most of the ground `beside` the work should be as it was."""
    points = survey.points[beside]
    changes = points[:, 2] - job.ground.levels(points[:, :2])
    low, middle, high = np.quantile(changes, [0.1, 0.5, 0.9]) if len(changes) >= 3 else np.zeros(3)
    if (least := max(low, -high)) <= tolerance:
        return []
    message = (
        f"beside the work, the as-dug survey is {abs(middle):,.2f} m {'above' if middle > 0 else 'below'} "
        "the original ground; check its datum and units"
    )
    if least > _FAR_OUT:
        raise InputError(message)
    place = tuple(points[np.abs(changes - middle).argmin(), :2])
    return [Finding(rule="ground", severity="warning", message=message, place=place, value=middle, unit="m")]


def _finished(xy: np.ndarray, judged: _Judged, own: np.ndarray) -> np.ndarray:
    """For each point: 1 if a feature is finished there, -1 if it is not, and 0 if nothing tells."""
    telling = np.flatnonzero(own & ~(judged.finished & judged.untouched))
    low, high = xy[own].min(0) - SPEAKS_FOR, xy[own].max(0) + SPEAKS_FOR
    near, state = np.flatnonzero(((xy >= low) & (xy <= high)).all(1)), np.zeros(len(xy), np.int8)
    away, nearest = KDTree(xy[telling]).query(xy[near])
    speaks = (away <= SPEAKS_FOR) | (own & judged.slight)[near]
    state[near] = np.where(judged.finished[telling[nearest]], 1, -1) * speaks
    return state


def _measured(whole: Design, rest: Design, survey: Tin, judged: _Judged) -> list[FeatureProgress]:
    """A row for each name, and one for the job. Over-dig beside the work counts for the nearest feature."""
    before, left = (np.array([each.cut, each.fill, each.topsoil]) for each in map(volumes, (whole, rest)))
    thirds = np.abs(doubled_areas(survey.points[survey.faces, :2])) / 6
    over = np.flatnonzero(judged.over_dig)
    depths, owners = judged.over_dig[over], judged.feature[over]
    sizes = depths * np.bincount(survey.faces.ravel(), np.repeat(thirds, 3))[over]
    owners[owners < 0] = shapely.STRtree(whole.extents).nearest(
        shapely.points(survey.points[over[owners < 0], :2])
    )
    names = np.array([each.name for each in whole.job.features], object)

    def row(name: str, chosen: np.ndarray) -> FeatureProgress:
        to_do, own = left[:, chosen].sum(1), depths * chosen[owners]
        done = np.maximum(before[:, chosen].sum(1) - to_do, 0)
        figures = {
            f"{kind}_{state}_m3": round(float(value), 3)
            for state, values in (("done", done), ("left", to_do))
            for kind, value in zip(("cut", "fill", "topsoil"), values, strict=True)
        }
        return FeatureProgress(
            name=name,
            done=round(float(1 - to_do.sum() / ((done + to_do).sum() or 1)), 4),
            over_dig_m3=round(float(sizes[own > 0].sum()), 3),
            over_dig_depth_m=round(float(own.max(initial=0)), 3),
            over_dig_place=tuple(survey.points[over[own.argmax()], :2].round(3)) if own.any() else None,
            **figures,
        )

    return [
        *(row(name, names == name) for name in dict.fromkeys(names)),
        row("Total", np.ones(len(names), bool)),
    ]


def _over_dig(job: Job, row: FeatureProgress) -> Finding:
    assert row.over_dig_place is not None
    fills = any(each.fills for each in job.features if each.name == row.name)
    message = (
        f"{row.name} is over-dug by {row.over_dig_m3:,.2f} m³, and by up to {row.over_dig_depth_m:.2f} m at "
        f"{job.frame.label(row.over_dig_place)}. "
        + ("What lies within it is filled again" if fills else "It is not filled: an engineer must say how")
    )
    return Finding(
        rule="over-dig",
        severity="warning",
        message=message,
        place=row.over_dig_place,
        value=row.over_dig_m3,
        unit="m³",
    )
