"""The report on sheets of A4: an overview, the findings and assumptions, then panels for the steps."""

import math
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import PdfPages
from PIL import Image, PngImagePlugin

from spadework.core.errors import InputError
from spadework.earthworks.reports import statement
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.protect import metadata, stamp
from spadework.earthworks.reports.report import Report
from spadework.earthworks.reports.sheet import HEIGHT, WIDTH, Panel, Sheet
from spadework.earthworks.reports.site_map import SiteMap
from spadework.earthworks.reports.steps import Step
from spadework.earthworks.reports.styles import STYLES, Style
from spadework.earthworks.reports.views import ASPECT, View

MAX_PANELS = {".png": 40, ".pdf": 600}
MARGIN, GAP, TOP, CAPTION = 0.45, 0.1, 0.85, 0.3  # inches
SPAN = WIDTH - 2 * MARGIN
COLUMNS = 3
CHANGED = Style(fill="#b3341f55")
_TONES = {"good": palette.GOOD, "bad": palette.BAD, "benchmark": "#8a5a00"}
_THIS_STEP = "digging", "lifting", "dumping"
_PLANT = "driving", "truck-way", "reach", "truck", "tracks", "machine"


def write_panels(report: Report, path: Path, only: tuple[int, int] | None, overlay_only: bool) -> None:
    suffix = path.suffix.lower()
    groups = group_steps(report.steps, only, MAX_PANELS[suffix])
    sheets = Sheets(report).all([] if overlay_only else groups)
    with warnings.catch_warnings(), style.context("default"):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        if suffix == ".pdf":
            with PdfPages(path, metadata=metadata(path, "plan")) as pages:
                for sheet in sheets:
                    pages.savefig(sheet.figure)
        else:
            _side_by_side([_pixels(sheet) for sheet in sheets], path)


def group_steps(steps: list[Step], only: tuple[int, int] | None, most: int) -> list[list[Step]]:
    """The steps of each panel: a dig and its dump or, in a plan with over `most` of those, several."""
    first, last = only or (1, len(steps))
    groups: list[list[Step]] = []
    for step in (each for each in steps[first - 1 : last] if each.kind != "drive"):
        if not (groups and step.kind in ("dump", "load")):
            groups.append([])
        groups[-1].append(step)
    if only and not groups:
        raise InputError(f"no soil is moved in steps {first} to {last}; the plan has {len(steps)} steps")
    each = math.ceil(len(groups) / most) or 1
    return [[step for group in groups[i : i + each] for step in group] for i in range(0, len(groups), each)]


class Sheets:
    def __init__(self, report: Report) -> None:
        self.report, self.map, self.notes = report, SiteMap(report), statement.notes(report)
        self.colour, self.count = _TONES[statement.tone(report)], 0
        self.footer = _wrapped(statement.on_each_sheet(self.notes), 5.5)
        self.bottom = HEIGHT - MARGIN - _height(self.footer, 5.5) - GAP
        self._tree = shapely.STRtree([mark.shape for mark in self.map.marks])

    def all(self, groups: list[list[Step]]) -> Iterator[Sheet]:
        sheet, y = self._new(), TOP
        if warning := statement.warning(self.report):
            sheet.text(MARGIN, y, words := _wrapped(warning, 9), 9, color=self.colour, weight="bold")
            y += _height(words, 9) + GAP / 2
        y = self._overview(sheet, y)
        for words, colour, weight in self._paragraphs():
            for line in _wrapped(words, 7.5).split("\n"):
                if y > self.bottom - _height(line, 7.5):
                    yield sheet
                    sheet, y = self._new(), TOP
                sheet.text(MARGIN, y, line, 7.5, color=colour, weight=weight)
                y += _height(line, 7.5)
        width = (SPAN + GAP) / COLUMNS - GAP
        pitch, y = CAPTION + width / ASPECT + GAP, y + GAP
        for index, steps in enumerate(groups):
            if y + pitch > self.bottom:
                yield sheet
                sheet, y = self._new(), TOP
            x = MARGIN + index % COLUMNS * (width + GAP)
            sheet.text(x, y + 0.04, _caption(steps), 6.5)
            self._draw(Panel(sheet, x, y + CAPTION, width, self.map.focus(steps)), steps)
            y += pitch * (index % COLUMNS == COLUMNS - 1)
        yield sheet

    def shown(self, view: View, steps: list[Step]) -> Iterator[tuple[str, shapely.Geometry]]:
        """The site after these steps, with their changes and the plant; without any, the finished site."""
        start, end = (steps[0].number, steps[-1].number) if steps else (0, len(self.report.steps))
        # The machine is drawn as it makes the last dig.
        pose = max((step.number for step in steps if step.kind not in ("dump", "load")), default=end)
        for index in np.sort(self._tree.query(shapely.box(*view.bounds))):
            name, shape, first, last = self.map.marks[index]
            if name in _THIS_STEP:
                wanted = steps and start <= first <= end
            else:
                wanted = (steps and first <= pose <= last) if name in _PLANT else first <= end <= last
            if wanted:
                large = shapely.get_num_coordinates(shape) > 200 and shape.is_valid
                yield name, shape & shapely.box(*view.bounds).buffer(view.width / 20, 1) if large else shape

    def _new(self) -> Sheet:
        sheet, self.count = Sheet(), self.count + 1
        sheet.text(
            MARGIN, MARGIN - 0.1, f"Dig plan: {' '.join(self.report.title.split())[:55]}", 12, weight="bold"
        )
        sheet.text(WIDTH - MARGIN, MARGIN - 0.1, f"Sheet {self.count}", 8, ha="right")
        sheet.text(MARGIN, MARGIN + 0.13, self.report.headline, 11, color=self.colour, weight="bold")
        rule = shapely.LineString([(x, self.bottom + GAP / 2) for x in (MARGIN, WIDTH - MARGIN)])
        sheet.shape(rule, Style(edge=self.colour, width=2))
        sheet.text(MARGIN, self.bottom + GAP, self.footer, 5.5)
        return sheet

    def _overview(self, sheet: Sheet, y: float) -> float:
        """The finished site, and an overlay of all changes. Returns the height at which they end."""
        figures = [" ".join(filter(None, row)).replace(" ", "\xa0") for row in statement.figures(self.report)]
        sheet.text(MARGIN, y, words := _wrapped(" · ".join(figures), 8.5), 8.5)
        y += _height(words, 8.5) + GAP / 2
        self._draw(Panel(sheet, MARGIN, y, SPAN, self.map.work), [])
        y += SPAN / ASPECT + GAP
        sheet.text(MARGIN, y, "All changes: darker ground is worked more often", 6.5)
        overlay = Panel(sheet, MARGIN, y + 0.14, 2.2, self.map.whole)
        site = self.shown(overlay.view, [])
        overlay.shapes((STYLES[name], shape) for name, shape in site if name in ("ground", "obstacle"))
        for step in self.report.steps:
            if not step.area.is_empty:
                overlay.shapes([(CHANGED, step.area)])
        overlay.frame()
        sheet.legend(MARGIN + 2.6, y + 0.14, dict.fromkeys(mark.style for mark in self.map.marks), 3)
        return overlay.box.y1 + GAP

    def _paragraphs(self) -> Iterator[tuple[str, str, str]]:
        """Words, colour and weight."""
        for note in self.notes:
            if note.number or (
                note.kind == "defaults" and str(note) not in statement.on_each_sheet(self.notes)
            ):
                yield str(note), palette.BAD if note.kind == "error" else palette.INK, "normal"
        yield "The check", palette.INK, "bold"
        for rule, status, worst in statement.rules(self.report):
            colour = palette.BAD if status == "fails" else palette.INK
            yield f"{rule.capitalize()}: {status}{f'; {worst}' * bool(worst)}", colour, "normal"
        yield "What this plan assumes", palette.INK, "bold"
        for label, text in statement.assumptions(self.report):
            yield f"{label}: {text}", palette.INK, "normal"

    def _draw(self, panel: Panel, steps: list[Step]) -> None:
        panel.shapes((STYLES[name], shape) for name, shape in self.shown(panel.view, steps))
        if not steps:
            panel.labels(self.map.labels)
        panel.frame()


def _caption(steps: list[Step]) -> str:
    first, last = steps[0], steps[-1]
    numbers = f"Step {first.number}" if first is last else f"Steps {first.number}-{last.number}"
    if sum(step.kind not in ("dump", "load") for step in steps) > 1:
        dug, lifted = (sum(each.volume for each in steps if each.kind == kind) for kind in ("dig", "lift"))
        return f"{numbers}, set-ups {first.station} to {last.station}\n{dug:,.1f} m³ dug, {lifted:,.1f} m³ lifted"
    work = f"{first.action} {first.volume:,.1f} m³" + f", {first.depth:.2f} m deep" * bool(first.depth)
    work += f"; pile {last.pile:.2f} m" * bool(last.pile) + "; to the truck" * (last.kind == "load")
    return f"{numbers}, set-up {first.station}, tracks at {first.tracks}°\n{work}"


def _wrapped(words: str, size: float) -> str:
    return textwrap.fill(words, int(SPAN * 72 / size / 0.56))  # 0.56 em is a little over the mean letter


def _height(words: str, size: float) -> float:
    return (words.count("\n") + 1) * size * 1.35 / 72


def _pixels(sheet: Sheet) -> Image.Image:
    canvas = FigureCanvasAgg(sheet.figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _side_by_side(sheets: list[Image.Image], path: Path) -> None:
    rows = round(math.sqrt(len(sheets) * WIDTH / HEIGHT))
    columns, (width, height) = math.ceil(len(sheets) / rows), sheets[0].size
    picture, info = Image.new("RGB", (columns * width, rows * height), "white"), PngImagePlugin.PngInfo()
    for index, sheet in enumerate(sheets):
        picture.paste(sheet, (index % columns * width, index // columns * height))
    info.add_text("Creator", stamp("plan"))
    picture.save(path, "PNG", pnginfo=info)
