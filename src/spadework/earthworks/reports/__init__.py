"""A plan as files for other programs, and as reports for people. Each writer loads only when it is used."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from spadework.core.errors import InputError
from spadework.core.files import PathLike, atomic, check_output
from spadework.core.settings import unknown
from spadework.earthworks.reports.protect import check_replaceable

if TYPE_CHECKING:
    from spadework.earthworks.grid.plans.check import Fault
    from spadework.earthworks.reports.report import AnyPlan

__all__ = ["FORMATS", "REPORTS", "save_plan", "write_plan", "write_report"]

FORMATS = {"json": ".json", "terra": ".json", "geojson": ".geojson", "dxf": ".dxf", "csv": ".csv"}
"""Each format's suffix."""
REPORTS = (".html", ".png", ".pdf")


def save_plan(plan: "AnyPlan", path: PathLike) -> None:
    """Write the JSON that `load_plan` reads, under any name."""
    from spadework.earthworks.grid.plans import files

    check_replaceable(path, "plan", ".json")
    files.save_plan(plan, path)


def write_plan(
    plan: "AnyPlan", path: PathLike, format: str | None = None, *, fault: "Fault | None" = None
) -> None:
    """Write one of `FORMATS`: by default the one that `path`'s suffix names.

    `fault` is one that was found in the file of a plan on the grid. The plan itself is checked anyway.
    """
    format = check_plan_output(path, format)
    if format == "json":
        return save_plan(plan, path)
    from spadework.earthworks.reports.report import Report

    report = Report(plan, fault)
    if format == "terra" and report.grid is None:
        raise InputError(
            "Terra's format holds only plans on the benchmark's grid, and this plan is in metres; "
            "for one, run `spadework sites import DRAWING -o sites.npz` and plan sites.npz"
        )
    writer = importlib.import_module(f"{__name__}.{format}_file")
    with atomic(path) as partial:
        writer.write(plan if format == "terra" else report, partial)


def write_report(
    plan: "AnyPlan",
    path: PathLike,
    steps: tuple[int, int] | None = None,
    overlay_only: bool = False,
    *,
    fault: "Fault | None" = None,
) -> None:
    """Write a page, or sheets as PNG or PDF. `steps` limits the sheets' panels to a first and a last step."""
    from spadework.earthworks.reports.report import Report

    suffix = check_output(path, *REPORTS).suffix.lower()
    check_replaceable(path, "plan")
    report = Report(plan, fault)
    with atomic(path) as partial:
        if suffix == ".html":
            from spadework.earthworks.reports.page import render_page

            partial.write_text(render_page(report), encoding="utf-8")
        else:
            from spadework.earthworks.reports.panels import write_panels

            write_panels(report, partial, steps, overlay_only)


def check_plan_output(path: PathLike, format: str | None) -> str:
    """The format to write, once it is known that `path` can take it."""
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    check_output(path, *([FORMATS[format]] if format else dict.fromkeys(FORMATS.values())))
    check_replaceable(path, "terra" if format == "terra" else "plan")
    return format or Path(path).suffix.lower()[1:]
