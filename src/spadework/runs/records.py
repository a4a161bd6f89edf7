"""Reading what a run has logged, without loading JAX."""

import json
from pathlib import Path
from typing import Any

from spadework.core.errors import InputError


def read_metrics(run: Path) -> list[dict[str, float]]:
    """The rows so far. A last line that is not whole is still being written."""
    path, rows = run / "metrics.jsonl", []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else (), 1):
        try:
            if line.strip():
                row = json.loads(line, parse_int=float, parse_constant=lambda _: None)
                rows.append({"steps": row["steps"] + 0} | {k: v for k, v in row.items() if type(v) is float})
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged at line {number}") from None
    return rows


def brief(value: Any) -> str:
    """A setting or a figure, as a table shows it."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value)
