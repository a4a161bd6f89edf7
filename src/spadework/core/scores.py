"""An evaluation's scores as a table, for tasks that bring none of their own."""

from typing import Any

from rich import box
from rich.table import Table


def score_table(scores: dict[str, Any]) -> Table:
    """A row for each figure, and a column for the policy and for each controller beside it."""
    columns = {"policy": scores, **scores.get("beside", {})}
    table = Table("", box=box.SIMPLE_HEAD, caption="95% intervals", pad_edge=False)
    for name in columns:
        table.add_column(name, justify="right")
    for key, value in scores.items():
        if isinstance(value, int | float | None) and not key.endswith(("_std", "_interval")):
            table.add_row(
                key.removesuffix("_mean").replace("_", " "), *(_cell(c, key) for c in columns.values())
            )
    return table


def _cell(scores: dict[str, Any], key: str) -> str:
    value, interval = scores.get(key), scores.get(f"{key.removesuffix('_mean')}_interval")
    if value is None:
        return "-"
    if key.endswith("_rate"):
        return f"{value:.1%}" + (f" ({interval[0] * 100:.1f}-{interval[1] * 100:.1f})" if interval else "")
    return _number(value) + (f" ±{_number(interval[1] - value)}" if interval else "")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
