"""What is wrong with a design before any plan is made: its faces, and the ground under it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.finding import Finding, Severity, place_in
from spadework.earthworks.model.job import Job
from spadework.earthworks.model.surface import Tin
from spadework.earthworks.planning.design import Design, Formation

DATUM_GAP = 20.0  # metres: levels that come no nearer to the ground than this are taken for another datum
_TOUCH = 0.05  # metres of overlap that count as touching
_SLANT = 0.3  # the same at the square end of a trench, which may meet a wall at a slant
_LEEWAY = 0.02  # metres in the height of a face
_SLACK = 0.98  # of the safe slope, which is given to two places
_STEPS = 12  # in which a batter is climbed


class _Fault(NamedTuple):
    cause: str
    """Of the faults with one cause in features of one name, only the worst is told in full."""
    value: float
    unit: str
    place: np.ndarray
    text: str
    """Follows the feature's name. `@` stands for the place."""
    severity: Severity = "error"


def design_findings(design: Design) -> list[Finding]:
    job, indices = design.job, range(len(design.extents))
    return [
        *_told(job, "ground", [_ground_faults(design, index) for index in indices]),
        *_told(job, "faces", [_face_faults(design, index) for index in indices]),
    ]


def datum_findings(design: Design) -> list[Finding]:
    return _told(design.job, "ground", [_datum_faults(formation) for formation in design.formations])


def floor_points(floor: shapely.Geometry) -> np.ndarray:
    """Some hundreds of points, spread over an area."""
    west, south, east, north = floor.bounds
    x, y = np.mgrid[west:east:32j, south:north:32j][:, 1:-1, 1:-1].reshape(2, -1)
    on = shapely.contains_xy(floor, x, y)
    return np.vstack([np.c_[x[on], y[on]], shapely.get_coordinates(floor.point_on_surface())])


def _told(job: Job, rule: str, faults: list[Iterator[_Fault]]) -> list[Finding]:
    groups = defaultdict[tuple[str, str], list[_Fault]](list)
    for feature, found in zip(job.features, faults, strict=True):
        for fault in found:
            groups[feature.name, fault.cause].append(fault)
    findings = []
    for (name, _), group in groups.items():
        _, value, unit, place, text, severity = max(group, key=lambda fault: fault.value)
        message = f"{name} {text.replace('@', job.frame.label(place), 1)}"
        message += f" (the worst of {len(group):,} such places)" * (len(group) > 1)
        findings.append(
            Finding(rule=rule, severity=severity, message=message, place=tuple(place), value=value, unit=unit)
        )
    return findings


def _over_floor(formation: Formation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points of the floor that are on the survey, with the levels of the floor and of what it is cut from."""
    points = np.vstack([floor_points(formation.feature.floor), formation.inside_edge[::4]])
    floor, top = formation.floor_levels(points), formation.top(points)
    known = ~np.isnan(floor - top)
    return points[known], floor[known], top[known]


def _datum_faults(formation: Formation) -> Iterator[_Fault]:
    if formation.feature.depth:
        return
    points, floor, top = _over_floor(formation)
    if len(points) and max((floor - top).min(), (top - floor).min()) > DATUM_GAP:
        gap = float(np.median(floor - top))
        text = (
            f"is {abs(gap):,.1f} m {'above' if gap > 0 else 'below'} the ground at @: its levels are about "
            f"{np.median(floor):,.1f} m and the ground's {np.median(top):,.1f} m. They seem to be on another "
            "datum or in another unit"
        )
        yield _Fault("datum", abs(gap), "m", points[np.abs(floor - top - gap).argmin()], text)


def _ground_faults(design: Design, index: int) -> Iterator[_Fault]:
    """Design outside the survey or on another datum, and features that cut nothing."""
    formation, survey = design.formations[index], design.job.ground.outline
    feature = formation.feature
    shapely.prepare(survey)
    if survey is not None and not survey.covers(feature.floor):
        outside = feature.floor - survey
        if (share := outside.area / feature.floor.area) > 1e-4:
            text = (
                f"has {outside.area:,.2f} m² outside the survey at @, {share:.1%} of its floor, which is not "
                "measured. Extend the survey, or check its columns, units and grid"
            )
            yield _Fault("outside", outside.area, "m²", np.array(place_in(outside)), text)
    if datum := list(_datum_faults(formation)):
        yield from datum
        return

    away, short = formation.daylight
    if short.max() > _TOUCH:
        text = (
            f"has a batter that runs off the survey at @, {away[short.argmax()]:,.1f} m out and still "
            f"{short.max():,.2f} m from the ground. The rest is not measured: extend the survey or "
            "steepen the sides"
        )
        yield _Fault(
            "batter", short.max(), "m", formation.sections.at(away[:, None])[short.argmax(), 0], text
        )

    points, floor, top = _over_floor(formation)
    if feature.fills or not len(points):
        return
    clear = floor - top
    if clear.min() >= 0:
        text = (
            f"cuts nothing: at @ its floor is at {floor[clear.argmin()]:,.2f} m and the ground at "
            f"{top[clear.argmin()]:,.2f} m. Check its level or depth; only a pad fills"
        )
        yield _Fault("nothing", clear.min(), "m", points[clear.argmin()], text)
    elif clear.max() > _TOUCH:
        text = f"has its floor {clear.max():,.2f} m above the ground at @; only a pad fills"
        yield _Fault("above", clear.max(), "m", points[clear.argmax()], text, "warning")
    elif index not in (owners := design.at(points).feature) and owners.max() >= 0:
        other = design.job.features[owners.max()].name
        if other != feature.name:
            text = f"adds no cut at @: {other} already takes out its soil"
            yield _Fault("within", 0, "m³", points[owners.argmax()], text, "warning")


def _face_faults(design: Design, index: int) -> Iterator[_Fault]:
    """Faces that are too steep or too high, and crests and toes that cross the boundary or an obstacle."""
    formation, site = design.formations[index], design.job.site
    if any(_datum_faults(formation)):  # its batters mean nothing
        return
    if not formation.feature.shored:
        yield from _unshored_faults(design, index)
        yield from _surface_faults(design, index)
    extent, feature = formation.extent, formation.feature
    advice = (
        "Steepen or shore its sides, or move it" if formation.battered else "Move it, or correct the drawing"
    )
    shapely.prepare(site.boundary)
    if site.boundary is not None and not site.boundary.covers(extent):
        for depth, place in _overlap(feature, extent - site.boundary, [site.boundary]):
            yield _Fault(
                "boundary", depth, "m", place, f"crosses the boundary by {depth:,.2f} m at @. {advice}"
            )
    for obstacle in site.near("obstacles", extent, 0):
        for depth, place in _overlap(feature, extent & obstacle.geometry, [obstacle.geometry, extent]):
            name = f" ({obstacle.name})" * bool(obstacle.name)
            text = f"runs {depth:,.2f} m into an obstacle at @{name}. {advice}"
            yield _Fault("obstacle", depth, "m", place, text)


def _unshored_faults(design: Design, index: int) -> Iterator[_Fault]:
    """Climbs the finished ground along each section, so a face that another feature digs away is not seen."""
    formation, soil, limits = design.formations[index], design.job.soil, design.job.clearances
    steps = _STEPS if formation.battered else 1
    away = formation.daylight.away[:, None] * np.arange(steps + 1) / steps + _LEEWAY * (
        np.arange(steps + 1) > 0
    )
    points = formation.sections.at(away)
    points[:, 0] = formation.inside_edge
    ground, level, _, owner = (each.reshape(away.shape) for each in design.at(points.reshape(-1, 2)))
    if not formation.battered:  # a vertical face may stand on the survey's very edge
        level[:, 1] = np.where(np.isnan(level[:, 1]), ground[:, 0], level[:, 1])
    rise, own = np.nan_to_num(np.diff(level)), owner[:, :-1] == index
    # A step down into another feature is that feature's face.
    banked = own & (level > ground)[:, :-1] & np.isin(owner[:, 1:], (-1, index))
    safe = soil.safe_sides(limits.standard)
    for kind, key, climb in (
        ("cut", "sides", rise.clip(0) * own),
        ("fill", "fill_sides", (-rise).clip(0) * banked),
    ):
        whole, steep = climb.sum(1), (climb * (np.diff(away) < _SLACK * safe * climb)).sum(1)
        if steep.max() > limits.shallow + _LEEWAY:
            text = (
                f"has an unshored face of {kind} {steep.max():,.2f} m high at @, steeper than "
                f"{soil.type} stands for more than {limits.shallow:g} m. Give it `{key}: {safe:g}` or "
                "flatter, or `sides: shored`"
            )
            yield _Fault(f"steep {kind}", steep.max(), "m", points[steep.argmax(), 0], text)
        elif whole.max() > limits.deepest_batter + _LEEWAY:
            text = (
                f"has an unshored face of {kind} {whole.max():,.2f} m high at @. Over "
                f"{limits.deepest_batter:g} m an engineer must calculate the slope, or it must be shored"
            )
            yield _Fault(f"high {kind}", whole.max(), "m", points[whole.argmax(), 0], text)


def _surface_faults(design: Design, index: int) -> Iterator[_Fault]:
    """Climbs straight up through a design surface's steep triangles, the highest of them if they are many."""
    tin, soil, limits = design.job.features[index].surface, design.job.soil, design.job.clearances
    if not isinstance(tin, Tin):
        return
    corners, safe = tin.points[tin.faces], soil.safe_sides(limits.standard)
    normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    tilt = np.hypot(*normal[:, :2].T)
    faces = np.flatnonzero(np.abs(normal[:, 2]) < _SLACK * safe * tilt)
    faces = faces[np.argsort(-np.ptp(corners[faces, :, 2], axis=1))[:2000]]
    if not len(faces):
        return
    uphill = -normal[faces, :2] / np.copysign(tilt, normal[:, 2])[faces, None]
    centres, away = corners[faces, :, :2].mean(1), np.linspace(-2, 2, 81) * limits.shallow * safe
    points = centres[:, None] + away[:, None] * uphill[:, None]
    ground, level, _, owner = (each.reshape(len(faces), -1) for each in design.at(points.reshape(-1, 2)))
    rise, made = np.diff(level), (owner == index) & (np.abs(level - ground) > _LEEWAY)
    steep = (np.diff(away) < _SLACK * safe * rise) & (made[:, :-1] | made[:, 1:])
    # Only the unbroken face through the triangle counts, so a berm parts two faces.
    face = np.cumsum(~steep, axis=1)
    height = np.where(steep & (face == face[:, len(away) // 2, None]), rise, 0).sum(1)
    if height.max() > limits.shallow + _LEEWAY:
        text = (
            f"has an unshored face at least {height.max():,.2f} m high within its surface at @, steeper than "
            f"{soil.type} stands for more than {limits.shallow:g} m. Flatten it, or give it `sides: shored`"
        )
        yield _Fault("surface", height.max(), "m", centres[height.argmax()], text)


def _overlap(
    feature: Feature, shared: shapely.Geometry, shapes: list[shapely.Geometry]
) -> Iterator[tuple[float, np.ndarray]]:
    """How far, and where, `shared` is furthest from the edge of one of `shapes`, unless it only touches."""
    if shared.is_empty:
        return
    parts = shapely.get_parts(shared)
    dense = shapely.segmentize(parts, max(0.1, shared.length / 500))
    places = shapely.get_coordinates([*dense, *shapely.point_on_surface(parts)])
    points = shapely.points(places)
    edges = [shape.boundary for shape in shapes if shape.area and shape.boundary is not None]
    depth = np.max([shapely.distance(points, edge) for edge in edges], axis=0)
    allowed = np.full(len(points), _TOUCH)
    if feature.line is not None:
        at_end = shapely.dwithin(
            points, feature.line.boundary, feature.floor.area / feature.line.length + _SLANT
        )
        allowed[at_end] = _SLANT
    if (depth > allowed).any():
        yield depth.max(), places[depth.argmax()]
