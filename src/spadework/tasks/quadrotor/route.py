"""Users' waypoints: x, y and z in metres, with z up from the ground."""

import csv
import math
import re
from pathlib import Path
from typing import Any

from spadework.core.errors import InputError
from spadework.core.settings import parse_yaml
from spadework.core.spreadsheets import COMMENT

MAX_POINTS = 1000
MAX_BYTES = 2**20
MAX_METRES = 2000  # single precision then resolves a tenth of a millimetre

Points = tuple[tuple[float, float, float], ...]


def load_route(source: Any) -> Points:
    """From a list of [x, y, z], a CSV file of them, or a YAML or JSON file of that list."""
    if not isinstance(source, str | Path):
        return _checked(source.tolist() if hasattr(source, "tolist") else source)
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{str(source)!r:.80} is not a file or a list of [x, y, z]")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        found = parse_yaml(path.read_bytes(), str(path))
        return _checked(found.get("waypoints") if isinstance(found, dict) else found)
    try:
        return _checked(_rows(path.read_text("utf-8-sig").splitlines()))
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not a CSV file in UTF-8") from None


def _rows(lines: list[str]) -> list[list[str]]:
    """The columns headed x, y and z, below any title. Without that header, every row holds three numbers."""
    lines = [line for line in lines if line.strip(' \t,;|"') and not COMMENT.match(line)]
    tables = [list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in ",;\t| "]
    for table in tables:
        for number, row in enumerate(table):
            names = [re.sub(r"[\s_]*[(\[]?m[)\]]?$", "", cell.strip().lower()) for cell in row]
            if all(names.count(axis) == 1 for axis in "xyz"):
                body = table[number + 1 :]
                if any(cell.strip() for each in body for cell in each[len(row) :]):
                    raise InputError("a row has more cells than the header; write decimals with a point")
                return [[(each + [""] * len(row))[names.index(axis)] for axis in "xyz"] for each in body]
    tables = [[[cell for cell in row if cell.strip()] for row in table] for table in tables]
    # Semicolons first, so that decimal commas are refused and not taken for separators.
    return max(tables[1::-1] + tables[2:], key=lambda table: sum(len(row) == 3 for row in table))


def _checked(rows: Any) -> Points:
    if not isinstance(rows, list | tuple) or not 1 <= len(rows) <= MAX_POINTS:
        raise InputError(f"expected `waypoints`: a list of 1 to {MAX_POINTS} points, each [x, y, z]")
    points = []
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict):
            row = [row.get(axis, row.get(axis.upper())) for axis in "xyz"]
        try:
            x, y, z = map(float, () if isinstance(row, str) else row)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"point {number} is not three numbers x, y, z (metres, with decimal points): {row!r:.60}"
            ) from None
        if not math.hypot(x, y, z) <= MAX_METRES:
            raise InputError(f"point {number} is not within {MAX_METRES} m of the origin")
        if z <= 0:
            raise InputError(f"point {number} has z = {z:g}, but z is the height above the ground")
        points.append((x, y, z))
    return tuple(points)
