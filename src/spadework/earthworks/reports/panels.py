"""The report as pictures: an overlay of all changes, then four panels for each step that moves soil."""

import math
import textwrap
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.backends.backend_pdf import PdfPages

from spadework.core.errors import InputError
from spadework.core.words import counted
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports import statement
from spadework.earthworks.reports.images import (
    change_counts,
    fixed_margins,
    paint,
    piles,
    pit_margin,
    plain_ground,
    terrain,
)
from spadework.earthworks.reports.layers import route_points
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.sheet import Panel, Sheet
from spadework.earthworks.reports.steps import Step, list_steps, survey_of, unit_height
from spadework.earthworks.reports.views import View, whole_view, work_view

WIDTH, HEIGHT, MARGIN = 8.27, 11.69, 0.45  # A4, in inches
MAX_ROWS = {".png": 40, ".pdf": 600}
GAP = 0.1
COLUMN = (WIDTH - 2 * MARGIN - 3 * GAP) / 4
HEAD, ROW_HEAD, OVERLAY = 0.55, 0.24, 7.0
FREE, TOO_NEAR = "#ffffff", "#d5d8de"
COUNTS = ("#f0a35e", "#d9502b", "#8c1d2f", "#2e0f26")  # tiles changed once, twice, 3 times, more


class Row(NamedTuple):
    """One step or, in a plan with too many, several in a row."""

    steps: list[Step]
    before: np.ndarray
    after: np.ndarray


def write_panels(plan: Plan, path: Path, only: tuple[int, int] | None, overlay_only: bool) -> None:
    suffix, view = path.suffix.lower(), work_view(plan)
    every = list_steps(plan)
    first, last = only or (1, len(every))
    chosen = [step for step in every[first - 1 : last] if step.work]
    if only and not chosen:
        raise InputError(f"no soil is moved in steps {first} to {last}; the plan has {len(every)} steps")
    chosen = [] if overlay_only else chosen
    # A load and its dump stay together.
    group = 1 if len(chosen) <= MAX_ROWS[suffix] else 2 * -(-len(chosen) // (2 * MAX_ROWS[suffix]))
    count, rows = -(-len(chosen) // group), _rows(plan, chosen, group)
    pitch = min(COLUMN * view.height / view.width, COLUMN * 1.2) + ROW_HEAD + 0.08
    with warnings.catch_warnings(), style.context("default"):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        (_png if suffix == ".png" else _pdf)(plan, path, view, rows, count, pitch)


def _png(plan: Plan, path: Path, view: View, rows: Iterator[Row], count: int, pitch: float) -> None:
    """Columns side by side make a picture about as wide as it is tall. The overlay heads the first."""
    taken = math.ceil(OVERLAY / pitch)
    columns = round(math.sqrt((count + taken) * pitch / WIDTH))
    each = max(math.ceil((count + taken) / columns), taken)
    sheet = Sheet(columns * WIDTH, 2 * MARGIN + HEAD + each * pitch)
    _overlay(sheet, plan)
    for column in range(columns):
        skipped = 0 if column else taken
        corner = column * WIDTH + MARGIN, MARGIN + skipped * pitch
        _table(sheet, plan, view, list(islice(rows, each - skipped)), corner, pitch)
    sheet.figure.savefig(path, dpi=130, format="png")


def _pdf(plan: Plan, path: Path, view: View, rows: Iterator[Row], count: int, pitch: float) -> None:
    each = int((HEIGHT - 2 * MARGIN - HEAD) // pitch)
    with PdfPages(path, metadata={"Creator": "spadework", "CreationDate": None}) as pages:
        for page in range(1 + math.ceil(count / each)):
            sheet = Sheet(WIDTH, HEIGHT)
            if page:
                _table(sheet, plan, view, list(islice(rows, each)), (MARGIN, MARGIN), pitch)
            else:
                _overlay(sheet, plan)
            pages.savefig(sheet.figure)


def _rows(plan: Plan, chosen: list[Step], group: int) -> Iterator[Row]:
    heights, pending = plan.site.heights.copy(), list(reversed(plan.waypoints))

    def advance(action: int) -> np.ndarray:
        while pending and pending[-1].step < action:
            work = pending.pop()
            heights[tuple(work.tiles.T)] += work.change
        return heights.copy()

    for start in range(0, len(chosen), group):
        steps = chosen[start : start + group]
        yield Row(steps, advance(steps[0].actions.start), advance(steps[-1].actions.stop))


def _overlay(sheet: Sheet, plan: Plan) -> None:
    result = statement.outcome(plan)
    sheet.text(MARGIN, MARGIN, f"Dig plan: {survey_of(plan).name[:40]}", 14, bold=True)
    sheet.text(
        WIDTH - MARGIN,
        MARGIN,
        result.headline,
        11,
        palette.GOOD if result.good else palette.BAD,
        True,
        "right",
    )
    sheet.text(
        MARGIN, MARGIN + 0.3, "    ".join("{}: {} {}".format(*row) for row in statement.figures(plan)), 8.5
    )
    sheet.text(MARGIN, MARGIN + 0.5, textwrap.fill("; ".join(result.details)[:250], 125), 7.5, palette.BAD)

    counts = change_counts(plan, list(plan.waypoints))
    final = terrain(plan, plan.replay.heights)
    for tiles in plan.left.values():
        final[tuple(tiles.T)] = palette.rgb(palette.BAD)
    side, top = (WIDTH - 2 * MARGIN - GAP) / 2, MARGIN + 1.05
    left, right = (
        Panel(sheet, MARGIN + i * (side + GAP), top, side, side, view, plan)
        for i, view in enumerate((whole_view(plan), work_view(plan)))
    )
    sheet.text(left.x, top - 0.18, "The finished site and the route", 8, bold=True)
    left.image(final)
    left.line(route_points(plan), palette.ROUTE)
    title = f"All changes: {np.count_nonzero(counts):,} tiles, at most {counts.max()} to a tile"
    sheet.text(right.x, top - 0.18, title, 8, bold=True)
    right.image(paint(plain_ground(plan), *((counts > n, colour) for n, colour in enumerate(COUNTS))))
    left.scale_bar()
    right.scale_bar()
    below = top + max(left.height, right.height) + 0.08
    sheet.key(
        left.x,
        below,
        {
            "dug": palette.DUG,
            "spoil": palette.PILE_LOW,
            "obstacle": palette.OBSTACLE,
            "no spoil": palette.NO_DUMP,
            **({"left": palette.BAD} if plan.left else {}),
        },
    )
    sheet.key(right.x, below, dict(zip(("once", "twice", "3 times", "more"), COUNTS, strict=True)))
    labels, texts = zip(*statement.assumptions(plan), strict=True)
    sheet.text(MARGIN, below + 0.3, "\n".join(labels), 7.5, palette.MUTED)
    sheet.text(MARGIN + 0.9, below + 0.3, "\n".join(text[:110] for text in texts), 7.5)
    sheet.text(
        MARGIN, below + 0.4 + 0.135 * len(labels), textwrap.fill(statement.CAUTION, 115), 7.5, bold=True
    )


def _table(
    sheet: Sheet, plan: Plan, view: View, rows: list[Row], corner: tuple[float, float], pitch: float
) -> None:
    site, plain, (left, top) = plan.site, plain_ground(plan), corner
    free = paint(plain, (~site.obstacles, FREE), (fixed_margins(plan), TOO_NEAR))
    columns = {
        "Tiles changed": {"changed": palette.BAD},
        "Where it can drive": {
            "free": FREE,
            **({"margin": TOO_NEAR} if site.survey else {}),
            "blocked": palette.MUTED,
        },
        "Height change": {"lower": palette.DUG, "higher": palette.PILE_LOW},
        "Terrain so far": {"to dig": palette.TO_DIG, "dug": palette.DUG, "spoil": palette.PILE_LOW},
    }
    lefts = [left + i * (COLUMN + GAP) for i in range(len(columns))]
    for x, (title, key) in zip(lefts, columns.items() if rows else (), strict=False):
        sheet.text(x, top + 0.1, title, 8, bold=True)
        sheet.key(x, top + 0.28, key)
    for index, (steps, before, after) in enumerate(rows):
        y, change = top + HEAD + index * pitch, after - before
        changed = change_counts(plan, [step.work for step in steps if step.work]) > 0
        sheet.text(left, y + 0.06, _title(plan, steps, changed, change), 7.5)
        lowered = [(change < 0, palette.DUG), (change < -1, palette.blend(palette.DUG, palette.INK, 0.6))]
        ground = before if len(steps) == 1 else after
        images = (
            paint(plain, (changed, palette.BAD)),
            paint(
                free, (pit_margin(plan, ground), TOO_NEAR), (site.obstacles | (ground != 0), palette.MUTED)
            ),
            paint(plain, *piles(change), *lowered),
            terrain(plan, after),
        )
        panels = [Panel(sheet, x, y + ROW_HEAD, COLUMN, pitch - ROW_HEAD - 0.08, view, plan) for x in lefts]
        for panel, image in zip(panels, images, strict=True):
            panel.image(image)
        panels[0].scale_bar()
        panels[1].machine(steps[-1])
        panels[3].machine(steps[-1])


def _title(plan: Plan, steps: list[Step], changed: np.ndarray, change: np.ndarray) -> str:
    step, tiles = steps[0], int(changed.sum())
    if len(steps) > 1:
        dug, lifted = (sum(each.volume for each in steps if each.kind == kind) for kind in ("dig", "lift"))
        soil = f"{dug:.1f} m³ dug, {lifted:.1f} m³ lifted"
        return f"Steps {step.number} to {steps[-1].number}: {soil}; {tiles} tiles changed"
    extreme = int(change.max() if step.kind == "dump" else change.min())
    metres = extreme * (survey_of(plan).depth if step.kind == "dig" else unit_height(plan))
    return (
        f"Step {step.number}: {step.kind} {step.volume:.1f} m³ from station {step.station}, "
        f"arm at {step.arm}°; {counted(tiles, 'tile')} changed by up to {metres:+.2f} m"
    )
