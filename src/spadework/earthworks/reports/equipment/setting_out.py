"""Points to peg out, as the point, easting, northing, level and code that rovers take."""

import math
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.quantities import Quantities
from spadework.earthworks.reports.coordinates import Coordinates
from spadework.earthworks.reports.equipment import design_and_notes
from spadework.earthworks.reports.equipment.surfaces import Line, chainages, design_lines, levels_on
from spadework.earthworks.reports.protect import stamp
from spadework.utils.spreadsheets import write_noted_csv

if TYPE_CHECKING:
    from spadework.earthworks.reports.report import Report

COLUMNS = "point", "easting", "northing", "level", "code", "ground", "cut", "feature", "unit", "notes"
SPACING = 10.0  # metres, at most, between pegs
_CHORD = {"centre": 0.01, "floor": 0.01, "crest": 0.1}  # metres by which a curve may leave its string line


class Peg(NamedTuple):
    number: int
    line: Line
    place: np.ndarray
    level: float
    ground: float


def pegs(design: Design) -> list[Peg]:
    """At every corner, along each line, and over a design surface. A trench has only its centre line."""
    found: dict[tuple, Peg] = {}
    lines = [each for each in design_lines(design) if each.kind != "floor" or not each.formation.feature.line]
    grids = [
        Line("grid", each, _grid(each.feature.floor)) for each in design.formations if each.feature.surface
    ]
    for line in (*lines, *grids):
        points = line.points if line.kind == "grid" else _places(line)
        levels = zip(points, levels_on(line, design, points), design.job.ground.levels(points), strict=True)
        for place, level, ground in (each for each in levels if np.isfinite(each[1:]).all()):
            found.setdefault(
                tuple(np.r_[place, level].round(3)), Peg(len(found) + 1, line, place, level, ground)
            )
    return list(found.values())


def _grid(area: shapely.Geometry) -> np.ndarray:
    west, south, east, north = np.ceil(np.divide(area.bounds, SPACING))
    points = SPACING * np.mgrid[west:east, south:north].reshape(2, -1).T
    return points[shapely.contains_xy(area, *points.T)]


def _places(line: Line) -> np.ndarray:
    """Pegs between corners are spaced evenly, on the line itself."""
    whole, along = shapely.LineString(line.points), chainages(line.points)
    corners = along[
        np.isin(line.points @ [1, 1j], shapely.get_coordinates(whole.simplify(_CHORD[line.kind])) @ [1, 1j])
    ]
    spaced = [
        np.linspace(a, b, math.ceil((b - a) / SPACING - 1e-4), endpoint=False) for a, b in pairwise(corners)
    ]
    return shapely.get_coordinates(whole.interpolate(np.concatenate([*spaced, corners[-1:]])))


def write(source: "Report | Quantities", path: Path) -> None:
    """The notes run down their column, and the last row takes all that remain, so each row is a point."""
    design, notes = design_and_notes(source)
    coordinates, rows = Coordinates.of_drawing(design.job.frame), []
    plan, height = coordinates.decimals
    for number, line, place, level, ground in pegs(design):
        east, north = (Decimal(f"{value:z.{plan}f}") for value in coordinates.plan(place))
        heights = coordinates.heights(np.array([level, ground, ground - level]))
        formation, *others = (Decimal(f"{value:z.{height}f}") for value in heights)
        name = line.formation.feature.name
        rows.append([number, east, north, formation, line.kind.upper(), *others, name, coordinates.unit])
    last = max(len(rows) - 1, 0)
    notes = [*notes, stamp("setting-out")]
    write_noted_csv(path, COLUMNS, rows, [*notes[:last], " ".join(notes[last:])])
