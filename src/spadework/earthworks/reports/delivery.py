"""Writing plans where the user asked, and saying how each turned out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spadework.core.errors import InputError
from spadework.core.files import atomic, check_new_folder, check_output
from spadework.core.settings import unknown
from spadework.core.words import counted
from spadework.earthworks.grid.plans.check import Fault
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports import FORMATS, write_plan, write_report

MAX_PICTURES = 10  # in a folder of plans; each takes about a second


def check_destination(out: Path, source: Path, count: int, format: str | None) -> None:
    """Refuse, before any search, a place where `count` plans cannot go."""
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the input; choose another name")
    if count == 1:
        check_output(out, *([FORMATS[format]] if format else dict.fromkeys(FORMATS.values())))
        if source.is_dir() and out.name.lower() == "metadata.json" and out.exists():
            raise InputError(f"{out} may be part of the input; choose another name")
    elif out.suffix.lower() in FORMATS.values():
        raise InputError(f"there are {count} sites, so -o must name a folder, not {out}")
    else:
        check_new_folder(out)


def deliver(plans: Sequence[Plan], out: Path, format: str | None) -> list[tuple[Path, Path | None]]:
    """Write one plan to a file, or several to a folder. Returns each file and the picture of what it left."""
    if len(plans) == 1:
        return [(out, _write(plans[0], out, format, draw=True))]
    written: list[tuple[Path, Path | None]] = []
    with atomic(out) as folder:
        folder.mkdir()
        pictures = 0
        for i, plan in enumerate(plans):
            name = f"{i:04d}{FORMATS[format or 'json']}"
            picture = _write(plan, folder / name, format, draw=pictures < MAX_PICTURES)
            pictures += picture is not None
            written.append((out / name, picture and out / picture.name))
    return written


def summary(plan: Plan, fault: Fault | None) -> dict[str, Any]:
    return {
        "ok": plan.complete and fault is None,
        "complete": plan.complete,
        "fault": fault and fault._asdict(),
        "left": {reason: len(tiles) for reason, tiles in plan.left.items()},
        "metrics": plan.metrics,
    }


def describe(plan: Plan, fault: Fault | None) -> list[str]:
    """A line on the outcome, then one for each reason that work is left."""
    if fault:
        return [f"fails its check at {fault}" if fault.step is not None else f"fails its check: {fault}"]
    digs, travel = counted(plan.metrics["digs"], "dig"), plan.metrics["travel_m"]
    figures = f"{digs}, {travel:.0f} m of travel, {counted(len(plan.actions), 'action')}"
    lines = [f"{'complete' if plan.complete else 'incomplete'}, and every step passes its check: {figures}"]
    for reason, tiles in plan.left.items():
        (top, left), (bottom, right) = tiles.min(axis=0), tiles.max(axis=0)
        lines.append(
            f"  {counted(len(tiles), 'tile')} left ({len(tiles) * plan.site.tile_size**2:.1f} m²) "
            f"in rows {top}-{bottom}, columns {left}-{right}: {reason}"
        )
    return lines if plan.complete or plan.left else [*lines, "  the last load is still in the bucket"]


def _write(plan: Plan, path: Path, format: str | None, draw: bool) -> Path | None:
    write_plan(plan, path, format)
    if not (plan.left and draw):
        return None
    picture = path.with_name(f"{path.stem}-left.png")
    write_report(plan, picture, overlay_only=True)
    return picture
