"""Columns of lengths from users' text tables, as people, spreadsheets and GIS programs save them."""

import csv
import re
from collections.abc import Iterator, Sequence

import numpy as np

from spadework.core.errors import InputError

MAX_TITLE = 100  # lines that are neither blank nor points
MAX_LINE = 10_000  # characters
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])')  # a spreadsheet's error is a bad value, not a comment
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_METRES = re.compile(r"[ _]?[(\[]m[)\]]$|[ _]m$")


def read_columns(data: bytes, columns: Sequence[str], most: int, hint: str) -> tuple[np.ndarray, np.ndarray]:
    """The line numbers of up to `most` points, and their values [point, column].

    A header names the columns in any order, with or without the unit m, and may have others. Without one, a
    row holds just these. A title may stand above. `hint` says what a point needs, for errors.
    """
    names = [_name(column) for column in columns]
    places, width, separator = list(range(len(names))), len(names), ""
    rows: dict[int, list[str]] = {}
    skipped, unknown_header = 0, 0
    for number, line in _lines(data):
        mark = separator or _separator(line)
        cells, comment = _cells(line, mark), _COMMENT.match(line)
        if not separator and (header := _header(cells, names, loose=bool(comment) and mark == " ")):
            if absent := [column for column, name in zip(columns, names, strict=True) if name not in header]:
                raise InputError(f"line {number}: the header has no {' or '.join(absent)}; {hint}")
            if twice := [name for name in names if header.count(name) > 1]:
                raise InputError(f"line {number}: two columns are named {twice[0]}")
            places, width, separator = list(map(header.index, names)), len(header), mark
        elif comment or (not separator and _is_title(cells)):
            if not separator and not comment and mark != " " and len(cells) == len(names):
                unknown_header = number
            if (skipped := skipped + 1) > MAX_TITLE + len(rows):
                raise InputError(f"line {number}: over {MAX_TITLE} lines are not points; {hint}")
        elif unknown_header and not separator:
            raise InputError(f"line {unknown_header}: the header does not name {', '.join(columns)}")
        elif not max(places) < len(cells) <= width:
            few = len(cells) < width
            advice = hint if few else "with commas between values, write decimals with a point"
            raise InputError(f"line {number}: {len(cells)} values for {width} columns; {advice}")
        elif len(rows) == most:
            raise InputError(f"line {number}: past the limit of {most:,} points")
        else:
            rows[number], separator = [cells[place] for place in places], mark
    if not rows:
        raise InputError(f"no points; {hint}")
    return np.array(list(rows)), _numbers(rows, columns, separator)


def _lines(data: bytes) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    if b"\0" in data:
        raise InputError("not UTF-8 text; save it as CSV")
    for number, line in enumerate(data.splitlines(), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"line {number}: over {MAX_LINE:,} characters")
        if line and (text := line.decode("utf-8-sig", "replace")).strip(' \t,;|"'):
            yield number, text


def _separator(line: str) -> str:
    unquoted = "".join(line.strip().split('"')[::2])
    return next((mark for mark in ";\t|," if mark in unquoted), " ")


def _cells(line: str, mark: str) -> list[str]:
    """Up to the last that is not empty."""
    cells = line.split() if mark == " " else next(csv.reader([line], delimiter=mark, skipinitialspace=True))
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name(cell: str) -> str:
    return _METRES.sub("", cell.lstrip("# ").lower())


def _header(cells: list[str], names: list[str], loose: bool) -> list[str] | None:
    """A row that names the first two columns. A `loose` one may be a sentence, and must name no others."""
    header = [_name(cell) for cell in (cells[1:] if loose and cells[0] == "#" else cells)]
    sentence = loose and len(header) > len(names)
    return header if {*names[:2]} <= {*header} and not sentence else None


def _is_title(cells: list[str]) -> bool:
    """A row that is half numbers is a damaged point."""
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) < max(3, len(cells))


def _numbers(rows: dict[int, list[str]], columns: Sequence[str], separator: str) -> np.ndarray:
    """A comma is a decimal mark, unless it could just as well mark thousands."""
    values, commas, points = [], [], False
    for number, row in rows.items():
        for column, cell in zip(columns, row, strict=True):
            values.append(float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.inf)
            if abs(values[-1]) > 1e9:
                raise InputError(f"line {number}: {column} is {cell!r:.30}, not a number of metres")
            points |= "." in cell
            if "," in cell:
                commas.append((number, cell))
    if commas and (points or (separator != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas))):
        number, cell = commas[0]
        raise InputError(
            f"line {number}: the comma in {cell!r:.30} may mark decimals or thousands; "
            "write decimals with a point, and thousands with no mark"
        )
    return np.reshape(values, (len(rows), -1))
