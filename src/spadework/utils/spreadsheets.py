"""CSV files in which users' text stays text."""

import csv
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from spadework.utils.files import PathLike, atomic


def write_csv(path: PathLike, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([as_text(v) if isinstance(v, str) else v for v in row] for row in rows)


def write_noted_csv(
    path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]], notes: Iterable[str]
) -> None:
    """The notes run down the last of the columns, which the rows leave out, and on past the last row."""
    blank = [None] * (len(columns) - 1)
    write_csv(path, columns, ([*(row or blank), note] for row, note in zip_longest(rows, notes)))


def as_text(name: str) -> str:
    """Escape text with a leading apostrophe where a spreadsheet would run it as a formula.

    Where the list separator is a semicolon, a cell also starts after each of those.
    """
    cells = " ".join(name.split()).split(";")
    return ";".join(
        f"'{cell}" if cell.lstrip(' "').startswith(("=", "+", "-", "@")) else cell for cell in cells
    )
