"""Sheets of panels, each with one dig: the machine, the soil that it takes and where that goes."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from spadework.earthworks.planning.check.standing import Footprint
from spadework.earthworks.reports import summary
from spadework.earthworks.reports.report import Report
from spadework.earthworks.reports.sheets import furniture
from spadework.earthworks.reports.sheets.paper import A3, FAINT, INK, Box, Paper, Pen, heading, paragraph
from spadework.earthworks.reports.sheets.site_plan import BLUE, BROWN, TEAL, SitePlan
from spadework.earthworks.reports.sheets.view import axes, fitted
from spadework.earthworks.reports.steps import Step, last_bearing
from spadework.utils.errors import InputError

COLUMNS, ROWS = 4, 3
_ABOUT = (
    "Each panel has north up. It shows the excavator and its reach, the ground that it works in dark blue, "
    "ground worked before in light blue, and where the spoil goes in brown."
)


def group_steps(steps: list[Step], first: int, last: int, most: int) -> list[list[Step]]:
    """The steps of each panel: a dig and its dump or, where there are over `most` of those, several."""
    groups: list[list[Step]] = []
    for step in (each for each in steps[first - 1 : last] if each.kind != "drive"):
        if not (groups and step.unloads):
            groups.append([])
        groups[-1].append(step)
    if not groups:
        raise InputError(f"no soil is moved in steps {first} to {last}; the plan has {len(steps)} steps")
    each = math.ceil(len(groups) / most)
    return [[step for group in groups[i : i + each] for step in group] for i in range(0, len(groups), each)]


def draw_panels(paper: Paper, report: Report, groups: list[list[Step]]) -> None:
    footer, whole = (
        summary.on_each_sheet(summary.notes(report)),
        furniture.PLAN._replace(bottom=furniture.NOTES.top),
    )
    size, pages = whole.size / (COLUMNS, ROWS), range(0, len(groups), COLUMNS * ROWS)
    worked = shapely.STRtree([step.area for step in report.steps])
    for number, first in enumerate(pages, 1):
        with paper.page(A3):
            shown, used = groups[first : first + COLUMNS * ROWS], set[str]()
            for index, steps in enumerate(shown):
                corner = np.array([whole.left, whole.top]) + size * (index % COLUMNS, -1 - index // COLUMNS)
                used |= _panel(paper, report, Box(*corner, *(corner + size)), steps, worked)
            room = furniture.draw_key(paper, used, "Volumes are as in the ground.").inset(2.5)
            warning = paragraph(summary.warning(report), 9, furniture.TONES["bad"], True)
            paper.fit(room, [warning, heading("Steps"), paragraph(_ABOUT, 8)])
            subject = f"Steps {shown[0][0].number} to {shown[-1][-1].number}"
            furniture.draw_frame(paper, report, footer, subject, "As shown", f"S{number} of {len(pages)}")


def _panel(
    paper: Paper, report: Report, box: Box, steps: Sequence[Step], worked: shapely.STRtree
) -> set[str]:
    """Returns the pens used."""
    last = next((step for step in reversed(steps) if not step.unloads), steps[-1])
    machine, carrier = report.job.plant.excavators[last.machine], report.job.carrier
    reach = shapely.Point(last.position).buffer(machine.reach)
    near = [step.area for step in steps if not (step.unloads and step.truck)]
    view = fitted(box._replace(top=box.top - 9), [reach, *near], [0.0], 2)
    plan = SitePlan(paper, report, view)
    with paper.within(view.box.shape):
        plan.ground([last.truck] if last.truck else [])
        plan.work(detailed=False)
        for step in (report.steps[index] for index in np.sort(worked.query(plan.area))):
            if step.number <= steps[-1].number:
                now = step.number >= steps[0].number
                fill = (BROWN if now else "#efe0bf") if step.kind == "dump" else BLUE if now else "#a9c3e6"
                plan.draw("cut", [step.area], fill=fill, edge=None)
        plan.hazards()
        paper.shape(view.placed(reach), Pen(BLUE, 0.18, (1.5, 1)))
        if last.truck and carrier:
            way = last.truck["path"]
            body = Footprint(np.array(way[-1]), last_bearing(way), carrier.length, carrier.width)
            paper.shape(view.placed(body.shape), Pen(fill=TEAL))
        tracks = Footprint(last.position, last.tracks, machine.length, machine.width)
        paper.shape(view.placed(tracks.shape), Pen(fill="#ffc414"))
        boom = axes(-math.radians(last.arm))[:, 1] * 0.9 * machine.length
        paper.arrow(view.to_paper([last.position, last.position + boom]), Pen(INK, 0.6), 2.2)
    for row, line in enumerate(_caption(steps)):
        paper.text((box.left + 2, box.top - 3 - 3.4 * row), line, 7.5, bold=not row)
    paper.text((box.right - 2, box.bottom + 2.5), f"1:{view.scale}", 6.5, FAINT, align=1)
    paper.shape(box.shape, furniture.FRAME)
    return plan.used


def _caption(steps: Sequence[Step]) -> tuple[str, str]:
    first, last = steps[0], steps[-1]
    numbers = f"Step {first.number}" if first is last else f"Steps {first.number}-{last.number}"
    if len(work := [step for step in steps if not step.unloads]) > 1:
        return (
            f"{numbers}, set-ups {first.setup} to {last.setup}",
            f"{sum(s.volume for s in work):,.1f} m³ moved",
        )
    words = f"{first.action} {first.volume:,.1f} m³" + f", {first.depth:.2f} m deep" * bool(first.depth)
    words += f"; heap {last.pile:.2f} m" * bool(last.pile) + "; to the truck" * (last.kind == "load")
    return f"{numbers}, set-up {first.setup}, tracks at {first.tracks}°", words
