"""The report as one HTML page that needs no other file and no network.

It is whole without its script, which adds the slider. Words from a drawing enter only through `escape`.
"""

import json
import re
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from spadework.core.words import counted
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports import statement
from spadework.earthworks.reports.page.scene import Scene
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.steps import Step, list_steps, stations_of, survey_of
from spadework.earthworks.reports.views import View, closest_view, whole_view

_COLOURS = (
    *("PAPER", "INK", "GROUND", "DUMP_ZONE", "NO_DUMP", "OBSTACLE", "TO_DIG", "DUG", "PILE_LOW"),
    *("MACHINE", "GLASS", "SECTOR", "ROUTE", "GOOD", "BAD"),
)


def render_page(plan: Plan) -> str:
    survey, steps, result = survey_of(plan), list_steps(plan), statement.outcome(plan)
    scene, whole, work = Scene(plan, steps), whole_view(plan), closest_view(plan)
    colours = "".join(f"--{name.lower().replace('_', '-')}:{getattr(palette, name)};" for name in _COLOURS)
    loads = counted(sum(step.kind in ("dig", "lift") for step in steps), "load")
    stations = counted(len(stations_of(steps)), "station")
    return Template(_asset("page.html")).substitute(
        name=escape(survey.name),
        style=f":root{{{colours}}}\n{_asset('page.css')}",
        verdict="good" if result.good else "bad",
        headline=escape(result.headline),
        summary=f"{whole.width:.0f} x {whole.height:.0f} m site · {loads} · {stations}",
        problems=_list("problems", result.details),
        figures="".join(
            f"<div><dt>{label}</dt><dd>{number} <small>{unit}</small></dd></div>"
            for label, number, unit in statement.figures(plan)
        ),
        scene=scene.svg(),
        whole=_map("whole", whole.padded()),
        detail=_map("detail", work) if work != whole else "",
        legend="".join(f'<li><i class="key-{kind}"></i>{label}</li>' for kind, label in scene.legend()),
        count=len(steps),
        assumptions="".join(
            f"<dt>{label}</dt><dd>{escape(text)}</dd>" for label, text in statement.assumptions(plan)
        ),
        caution=statement.CAUTION,
        notes=_list("notes", [re.sub(r" \((--set|to choose)[^)]*\)$", "", note) for note in survey.notes]),
        axes="<th>Longitude<th>Latitude"
        if survey.units == "degrees"
        else f"<th>x ({survey.units})<th>y ({survey.units})",
        rows="\n".join(
            _row(step, 7 if survey.units == "degrees" else max(survey.decimals - 1, 0)) for step in steps
        ),
        data=json.dumps(_data(plan, steps), separators=(",", ":")),
        script=_asset("page.js"),
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _list(kind: str, items: list[str]) -> str:
    lines = "".join(f"<li>{escape(item[:1].upper() + item[1:])}.</li>" for item in items)
    return f'<ul class="{kind}">{lines}</ul>' if items else ""


def _map(kind: str, view: View) -> str:
    return Template(_asset("map.html")).substitute(
        kind=kind,
        box=" ".join(f"{value:g}" for value in view),
        aspect=f"{view.width / view.height:.4f}",
        unit=f"{view.unit:.4f}",
        bar=f"{view.bar:g}",
        share=f"{100 * view.bar / view.width:.3f}",
    )


def _row(step: Step, decimals: int) -> str:
    if step.kind == "drive":
        action = f"Drive {step.metres:.1f} m" if step.metres else "Turn on the spot"
    else:
        action = {"dig": "Dig", "lift": "Lift spoil", "dump": "Dump"}[step.kind]
        action += f" <q>{escape(step.name)}</q>" if step.name else ""
    cells = [step.number, action, step.station or "", *(f"{value:.{decimals}f}" for value in step.position)]
    cells += [f"{step.tracks}°", *((f"{step.arm}°", f"{step.volume:.1f}") if step.work else ("", ""))]
    cells += [f"{step.pile:.2f}" if step.pile else ""]
    return f'<tr class="{step.kind}">' + "".join(f"<td>{cell}" for cell in cells)


def _data(plan: Plan, steps: list[Step]) -> dict[str, Any]:
    """Numbers only. Tiles are indices into the flattened site; each change is (index, units)."""
    site = plan.site

    def changes(tiles: np.ndarray, units: np.ndarray) -> list[int]:
        return np.column_stack([tiles @ (site.shape[1], 1), units]).ravel().tolist()

    return {
        "cols": site.shape[1],
        "tile": site.tile_size,
        "pileTop": palette.PILE_TOP,
        "heights": changes(np.argwhere(site.heights), site.heights[site.heights != 0]),
        "route": plan.route[:, :4].ravel().tolist(),
        "steps": [
            [step.actions.stop, changes(step.work.tiles, step.work.change) if step.work else []]
            for step in steps
        ],
    }
