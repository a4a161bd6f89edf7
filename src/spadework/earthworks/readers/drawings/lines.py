"""Loose lines made whole: merged end to end, bridged across dashes and gaps, and closed into outlines.

Lines come as arrays of Shapely geometries, in metres.
"""

import numpy as np
import shapely

from spadework.earthworks.readers.drawings.features import parts

HAIR = 1e-5  # metres; far above the rounding of a float at any map grid's coordinates
OVERSHOOT = 0.5  # metres that a line may run past the corner of an outline
LONGEST_DASH_GAP = 2.0  # metres


def merged(lines: np.ndarray, directed: bool = False) -> np.ndarray:
    """Joined where just two ends meet, and pointing as most of their pieces do. Repeats count once."""
    lines = shapely.transform(lines, lambda points: points.round(6))
    _, first = np.unique(shapely.to_wkb(shapely.normalize(lines)), return_index=True)
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines[np.sort(first)]), directed))


def dash_gaps(lines: np.ndarray) -> np.ndarray:
    """The missing pieces of dashed lines that a CAD program has exploded. `lines` are merged.

    A gap lies between two ends that face each other, each the other's nearest. Dashes are a run of three or
    more gaps, mostly in line with the pieces beside them and of a like size.
    """
    ends = _ends(lines)
    points, owner = shapely.get_coordinates(ends), np.tile(np.arange(len(lines)), 2)
    inner = shapely.get_coordinates(
        np.concatenate([shapely.get_point(lines, 1), shapely.get_point(lines, -2)])
    )
    outward = (points - inner) / np.linalg.norm(points - inner, axis=1, keepdims=True)
    lengths = shapely.length(lines)[owner]
    a, b = shapely.STRtree(ends).query(ends, "dwithin", np.minimum(1.1 * lengths, LONGEST_DASH_GAP))
    a, b = np.concatenate([a, b]), np.concatenate([b, a])
    step = points[b] - points[a]
    size = np.linalg.norm(step, axis=1)
    cosines = np.array([(step * outward[a]).sum(1), -(step * outward[b]).sum(1)]) / np.maximum(size, HAIR)
    facing = np.where(cosines.min(axis=0) > -0.1, cosines.mean(axis=0), 0)  # a gap may start at a corner
    free = ~np.isin(np.arange(len(ends)), a[(a != b) & (size < HAIR)])
    fit = np.flatnonzero(
        (facing > 0.3) & free[a] & free[b] & (np.minimum(lengths[a], lengths[b]) < 12 * size)
    )
    fit = fit[np.argsort(size[fit] / facing[fit], kind="stable")]
    fit = fit[np.unique(a[fit], return_index=True)[1]]
    partner = np.full(len(ends), -1)
    partner[a[fit]] = b[fit]
    fit = fit[(partner[b[fit]] == a[fit]) & (a[fit] < b[fit])]
    if len(fit) < 3:
        return lines[:0]
    gaps = shapely.linestrings(np.stack([points[a[fit]], points[b[fit]]], axis=1))
    runs = merged(np.concatenate([lines[np.union1d(owner[a[fit]], owner[b[fit]])], gaps]))
    run = shapely.STRtree(runs).nearest(shapely.centroid(gaps))
    straight = np.bincount(run, facing[fit] > 0.95)
    return gaps[((straight >= 3) & (straight >= np.bincount(run) / 2))[run]]


def centre_lines(lines: np.ndarray, gap: float, directed: bool) -> np.ndarray:
    """Merged lines, merged again once ends within `gap` of each other are brought together."""
    goals = _meeting_points(lines, gap)[0].reshape(2, -1, 2)
    moved = [
        shapely.LineString([start, *line.coords[1:-1], stop])
        for line, start, stop in zip(lines, *goals, strict=True)
    ]
    return merged(np.array([line for line in moved if line.length] or lines), directed)


def faces(lines: np.ndarray, gap: float) -> tuple[np.ndarray, shapely.Geometry]:
    """The outlines that merged lines close, and all the lines as one network with its gaps closed."""
    goals, alone = _meeting_points(lines, gap)
    ends = _ends(lines)
    end, line = shapely.STRtree(lines).query(ends[alone], "dwithin", gap)
    end, line = (each[line != alone[end] % len(lines)] for each in (alone[end], line))
    start, foot = (
        shapely.get_coordinates(shapely.shortest_line(ends[end], lines[line]))
        .reshape(-1, 2, 2)
        .swapaxes(0, 1)
    )
    goals[end] = foot + (foot - start) / 10  # a little past the line, so that the two surely cross
    links = shapely.linestrings(np.stack([shapely.get_coordinates(ends), goals], axis=1))
    every = np.concatenate([lines, links[shapely.length(links) > 0]])
    network = shapely.union_all(shapely.multilinestrings(every), grid_size=HAIR)
    found = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shapely.polygonize([network]))))
    return found[
        shapely.area(found) > gap * shapely.length(found) / 4
    ], network  # not slivers of doubled lines


def left_over(network: shapely.Geometry, closed: np.ndarray, gap: float) -> list[shapely.Geometry]:
    """The lines that are no part of any outline, less short overshoots."""
    area = shapely.union_all(closed)
    spare = parts(shapely.line_merge(network.difference(area.buffer(gap + 2 * HAIR))))
    return [
        line
        for line in spare
        if line.length > OVERSHOOT or not shapely.dwithin(line, area, 2 * gap + 4 * HAIR)
    ]


def _ends(lines: np.ndarray) -> np.ndarray:
    return np.concatenate([shapely.get_point(lines, 0), shapely.get_point(lines, -1)])


def _meeting_points(lines: np.ndarray, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """For every start and then every end, the first end within `gap`; and which ends are near no other."""
    ends = _ends(lines)
    each, near = shapely.STRtree(ends).query(ends, "dwithin", max(gap, HAIR))
    first = np.arange(len(ends))
    np.minimum.at(first, each, near)
    return shapely.get_coordinates(ends[first]), np.flatnonzero(np.bincount(each, minlength=len(ends)) == 1)
