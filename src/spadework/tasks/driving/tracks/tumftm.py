"""Track files in the CSV layout of TUMFTM's racetrack database: a centre line, and a width on each side."""

import csv
import math
import re

import numpy as np

from spadework.core.errors import InputError
from spadework.core.spreadsheets import COMMENT
from spadework.tasks.driving.tracks.track import MAX_WIDTH, MIN_WIDTH, Flaw, Track, ahead

COLUMNS = ("x_m", "y_m", "w_tr_right_m", "w_tr_left_m")
MIN_POINTS = 8
_SAME = 1e-3  # m between points that count as one
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_tumftm(name: str, text: str) -> Track:
    lines, values = _table(text)
    centre, right, left = values[:, 0] + 1j * values[:, 1], values[:, 2], values[:, 3]

    def refuse(bad: np.ndarray, message: str) -> None:
        if bad.any():
            raise InputError(f"line {lines[bad.argmax()]}: {message}")

    refuse((right < 0) | (left < 0), "a width is negative")
    width = right + left
    refuse(
        (width < MIN_WIDTH) | (width > MAX_WIDTH), f"the road must be {MIN_WIDTH:g} to {MAX_WIDTH:g} m wide"
    )
    kept = np.abs(ahead(centre) - centre) > _SAME
    if kept.sum() < MIN_POINTS:
        raise InputError(
            f"line {lines[-1]}: the track ends after {kept.sum()} points; it needs {MIN_POINTS} or more"
        )
    lines, centre = lines[kept], centre[kept]
    steps = np.abs(ahead(centre) - centre)
    if steps[-1] > 3 * steps[:-1].max():
        raise InputError(
            f"line {lines[-1]}: the lap does not close; it ends {steps[-1]:,.0f} m from its start"
        )
    try:
        return Track.through(name, centre, right[kept], left[kept])
    except Flaw as flaw:
        raise InputError(f"line {lines[flaw.point]}: {flaw}") from None


def _table(text: str) -> tuple[np.ndarray, np.ndarray]:
    """The line numbers of the points, and their `COLUMNS`."""
    lines: list[int] = []
    rows: list[list[float]] = []
    places: list[int] | None = None
    header = 0  # its number of cells, up to the last that is not empty
    for number, line in enumerate(text.splitlines(), 1):
        cells = _cells(line)
        names = [cell.lstrip("# ").lower() for cell in cells]
        if "x_m" in names:
            if absent := [column for column in COLUMNS if column not in names]:
                what = "widths: " * ("y_m" not in absent)
                raise InputError(f"line {number}: no {what}{' or '.join(absent)} in the header")
            places, header = [names.index(column) for column in COLUMNS], len(cells)
        elif not cells or COMMENT.match(cells[0]):
            continue
        elif rows or places or sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > max(1, len(cells) / 2):
            lines.append(number)
            rows.append(_point(number, cells, places, header))
    if not rows:
        raise InputError(
            f"line {max(1, len(text.splitlines()))}: no points; expected rows of {', '.join(COLUMNS)}"
        )
    return np.array(lines), np.array(rows)


def _cells(line: str) -> list[str]:
    """Between other separators, a comma is a decimal mark."""
    separator = next((mark for mark in ";\t|," if mark in line), None)
    cells = next(csv.reader([line[:10_000]], delimiter=separator)) if separator else line.split()
    cells = [cell.strip().strip('"').replace(",", ".") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells[1:] if cells[:1] == ["#"] and "x_m" in map(str.lower, cells) else cells


def _point(number: int, cells: list[str], places: list[int] | None, header: int) -> list[float]:
    if len(cells) <= max(places or [3]):
        what = "no widths" if len(cells) == 2 else f"only {len(cells)} values"
        raise InputError(f"line {number}: {what}; a point has {', '.join(COLUMNS)}")
    if len(cells) > (header or len(COLUMNS)):
        raise InputError(f"line {number}: {len(cells)} values, but {header or len(COLUMNS)} columns")
    chosen = [cells[place] for place in places or range(4)]
    for column, cell in zip(COLUMNS, chosen, strict=True):
        if not _NUMBER.fullmatch(cell) or not math.fabs(float(cell)) < 1e9:
            raise InputError(f"line {number}: {column} is {cell!r:.30}, not a number of metres")
    return [float(cell) for cell in chosen]
