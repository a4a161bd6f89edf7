"""From what was drawn to what was meant: loose lines joined, holes cut, widths applied, faults mended.

Everything here is in metres.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely

from spadework.core.errors import InputError
from spadework.earthworks.readers.drawings.features import Feature, parts, union, widen
from spadework.earthworks.readers.drawings.settings import DrawingSettings

OVERSHOOT = 0.5  # metres that a line may run past the corner of an outline
_AREAS = ("boundary", "dig", "dump_zone", "pile")


def assemble(features: list[Feature], settings: DrawingSettings, notes: list[str]) -> list[Feature]:
    """Valid geometries. Those of boundaries, digs, dump zones and piles are all areas."""
    layers = defaultdict(list)
    for feature in features:
        layers[feature.role, feature.layer.casefold()].append(feature)
    done: list[Feature] = []
    for key in sorted(layers, key=lambda key: key[0] == "obstacle"):
        work = union(done, "dig", "pile", "dump_zone") if key[0] == "obstacle" else shapely.Polygon()
        done += _layer(layers[key], settings, work, notes)
    return done


def mend(polygon: shapely.Geometry) -> shapely.Geometry:
    """The area inside an outline that touches or crosses itself."""
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def _layer(
    features: list[Feature], settings: DrawingSettings, work: shapely.Geometry, notes: list[str]
) -> list[Feature]:
    role = features[0].role
    if role == "start":
        return features
    done, outlines, lines = list[Feature](), list[Feature](), list[Feature]()
    for feature in features:
        geometry = feature.geometry
        if geometry.geom_type == "Polygon" and not geometry.is_valid:
            geometry = mend(geometry)
            if geometry.is_empty:
                geometry = shapely.LineString(feature.geometry.exterior)
            else:
                notes.append(f"{feature} touches or crosses itself, and was mended")
            feature = replace(feature, geometry=geometry)
        if geometry.area:
            (outlines if feature.outline else done).append(feature)
        elif feature.width and geometry.length:
            done.append(replace(feature, geometry=widen(geometry, feature.width)))
        elif feature.width:
            done.append(replace(feature, geometry=geometry.centroid.buffer(feature.width / 2)))
        elif geometry.length:
            lines.append(feature)
        elif role in _AREAS:
            notes.append(f"{feature} is a point with no area, and was left out")
        else:
            done.append(replace(feature, geometry=geometry.centroid))
    if role == "utility":  # a ring main is a line, and so is a chamber's wall
        return done + lines + [replace(each, geometry=each.geometry.boundary) for each in outlines]
    faces, loose = _join(lines, settings.gap)
    if role == "obstacle":  # lines that close round the work are a fence; any others are a building
        filled = [each for each in faces if not each.geometry.buffer(-settings.gap).intersects(work)]
        return done + lines + filled + _cut_holes(outlines, done, notes, only_round=work)
    done += _cut_holes(outlines + faces, done, notes)
    for line in loose:
        if role == "dig" and settings.trench_width:
            done.append(replace(line, geometry=widen(line.geometry, settings.trench_width)))
        elif role in _AREAS:
            gap = shapely.Point(line.geometry.coords[0]).distance(shapely.Point(line.geometry.coords[-1]))
            trench = ", or give a trench its width (or --set trench_width=METRES)" * (role == "dig")
            raise InputError(f"{line} is an open line with its ends {gap:.2f} m apart; close it{trench}")
        else:
            done.append(line)
            notes.append(f"{line} is a line with no width, so spoil may lie right beside it")
    return done


def _join(lines: list[Feature], gap: float) -> tuple[list[Feature], list[Feature]]:
    """The outlines that lines close, and the lines left over."""
    if not lines:
        return [], []
    drawn = np.array([line.geometry for line in lines])
    network = shapely.union_all(_close_gaps(drawn, gap), grid_size=1e-6)
    faces = [shapely.Polygon(face.exterior) for face in parts(shapely.polygonize(parts(network)))]
    faces = [face for face in faces if face.area > gap * face.length / 4]  # not slivers between doubled lines
    spare = parts(shapely.line_merge(network.difference(shapely.union_all(faces).buffer(gap + 1e-5))))
    closed = shapely.MultiPolygon(faces)
    spare = [line for line in spare if line.length > OVERSHOOT or not shapely.dwithin(line, closed, 2 * gap)]
    tree = shapely.STRtree(drawn)

    def source(line: shapely.Geometry) -> Feature:
        return lines[tree.nearest(line.interpolate(0.37, normalized=True))]

    return (
        [replace(source(face.exterior), geometry=face, outline=True) for face in faces],
        [replace(source(line), geometry=line) for line in spare],
    )


def _close_gaps(lines: np.ndarray, gap: float) -> list[shapely.Geometry]:
    """Each end runs on to the first end within `gap` of it or, if there is none, to a line as near."""
    ends = np.concatenate([shapely.get_point(lines, 0), shapely.get_point(lines, -1)])
    each, near = shapely.STRtree(ends).query(ends, "dwithin", gap)
    first = np.arange(len(ends))
    np.minimum.at(first, each, near)
    goals = shapely.get_coordinates(ends[first])
    alone = np.flatnonzero(np.bincount(each, minlength=len(ends)) == 1)
    for end, line in shapely.STRtree(lines).query(ends[alone], "dwithin", gap).T:
        if line != alone[end] % len(lines):
            start, foot = shapely.get_coordinates(shapely.shortest_line(ends[alone[end]], lines[line]))
            goals[alone[end]] = foot + (foot - start) / 10  # a little past it, so that the two surely cross
    return [
        shapely.LineString([start, *line.coords, stop])
        for line, start, stop in zip(lines, *goals.reshape(2, -1, 2), strict=True)
    ]


def _cut_holes(
    outlines: list[Feature], areas: list[Feature], notes: list[str], only_round: shapely.Geometry = None
) -> list[Feature]:
    """An outline wholly inside another is a hole in it. Repeats, and the edges of a hatch, count once."""
    if not outlines:
        return []
    hatched = [part for area in areas for part in parts(area.geometry) if part.area]
    edges = list(shapely.polygons(shapely.get_rings(hatched))) if hatched else []
    shapes = np.array(edges + [outline.geometry for outline in outlines])
    later, earlier = shapely.STRtree(shapes).query(shapes, "intersects")
    sizes = shapely.area(shapes)
    alike = (earlier < later) & np.isclose(sizes[later], sizes[earlier], rtol=0.02)
    later, earlier = later[alike], earlier[alike]
    repeats = later[shapely.area(shapes[later] ^ shapes[earlier]) < 0.02 * sizes[later]]
    kept = np.setdiff1d(np.arange(len(edges), len(shapes)), repeats)
    outlines, shapes = [outlines[i - len(edges)] for i in kept], shapes[kept]

    outer, inner = shapely.STRtree(shapes).query(shapes, "contains_properly")
    if only_round is not None:  # a room inside a building is no way in, but a yard with work in it is
        yards = shapely.intersects(shapes[inner], only_round)
        outer, inner = outer[yards], inner[yards]
    depth = np.bincount(inner, minlength=len(shapes))
    holes = defaultdict(list)
    for around, hole in zip(outer, inner, strict=True):
        if depth[hole] == depth[around] + 1 and depth[hole] % 2:
            holes[around].append(shapes[hole])
            notes.append(f"{outlines[hole]} lies inside {outlines[around]}, and was read as a hole in it")
    return [
        replace(
            outline, geometry=shapes[i].difference(shapely.union_all(holes[i])) if i in holes else shapes[i]
        )
        for i, outline in enumerate(outlines)
        if depth[i] % 2 == 0
    ]
