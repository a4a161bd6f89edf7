"""The score table."""

from typing import Any

from rich import box
from rich.table import Table

COLUMNS = {  # key: heading, scale, decimals
    "success_rate": ("Cr %", 100, 1),
    "path_efficiency": ("Sp", 1, 2),
    "workspace_efficiency": ("Sw", 1, 2),
    "coverage": ("dug %", 100, 1),
}


def score_table(scores: dict[str, Any]) -> Table:
    """A row for each family, and one for all where there are several."""
    caption = "Cr: sites finished. Sp: travel, Sw: digs; lower is better. 95% intervals."
    table = Table(
        "family", "sites", box=box.SIMPLE_HEAD, caption=caption, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for heading, _, _ in COLUMNS.values():
        table.add_column(heading, justify="right")
    table.columns[0].overflow, table.columns[1].justify = "fold", "right"
    rows = list(scores["families"].items())
    for name, row in rows + [("all", scores)] * (len(rows) > 1):
        table.add_row(name, str(row["episodes"]), *(_cell(row, key) for key in COLUMNS))
    return table


def _cell(row: dict[str, Any], key: str) -> str:
    _, scale, decimals = COLUMNS[key]
    value, interval = row[key], row[f"{key}_interval"]
    if value is None:
        return "-"
    text = f"{value * scale:.{decimals}f}"
    if key == "success_rate":
        return f"{text} ({interval[0] * scale:.0f}-{interval[1] * scale:.0f})"
    return f"{text} ±{(interval[1] - value) * scale:.{decimals}f}" if interval and key != "coverage" else text
