"""A plan as files for other programs, and as reports for people. Each writer loads only when it is used."""

import importlib

from spadework.core.files import PathLike, atomic, check_output
from spadework.core.settings import unknown
from spadework.earthworks.grid.plans.plan import Plan, save_plan
from spadework.earthworks.reports.protect import check_replaceable

__all__ = ["FORMATS", "REPORTS", "write_plan", "write_report"]

FORMATS = {"json": ".json", "terra": ".json", "geojson": ".geojson", "dxf": ".dxf", "csv": ".csv"}
"""Each format's suffix."""
REPORTS = (".html", ".png", ".pdf")
STAMP = "spadework plan, format 1"
"""Near the top of each GeoJSON and DXF file."""


def write_plan(plan: Plan, path: PathLike, format: str | None = None) -> None:
    """Write one of `FORMATS`: by default the one that `path`'s suffix names."""
    if format is None:
        format = check_output(path, *dict.fromkeys(FORMATS.values())).suffix.lower()[1:]
    elif format not in FORMATS:
        raise unknown("format", format, FORMATS)
    check_output(path, FORMATS[format])
    check_replaceable(path, "terra" if format == "terra" else "plan")
    if format == "json":
        return save_plan(plan, path)
    writer = importlib.import_module(f"{__name__}.{format}_file")
    with atomic(path) as partial:
        writer.write(plan, partial)


def write_report(
    plan: Plan, path: PathLike, steps: tuple[int, int] | None = None, overlay_only: bool = False
) -> None:
    """Write a page, or panels as PNG or PDF. `steps` limits the panels to a first and a last step."""
    suffix = check_output(path, *REPORTS).suffix.lower()
    check_replaceable(path, "plan")
    with atomic(path) as partial:
        if suffix == ".html":
            from spadework.earthworks.reports.page import render_page

            partial.write_text(render_page(plan), encoding="utf-8")
        else:
            from spadework.earthworks.reports.panels import write_panels

            write_panels(plan, partial, steps, overlay_only)
