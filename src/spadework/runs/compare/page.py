"""A comparison as one HTML page, with no script and no other file. Users' words enter only by `escape`."""

import io
import re
from collections.abc import Callable
from html import escape
from typing import Any

from matplotlib.figure import Figure
from matplotlib.style import context

from spadework.runs.compare import charts
from spadework.runs.compare.comparison import Comparison

STYLE = f"""
body {{ font: 15px/1.45 system-ui, sans-serif; color: {charts.INK}; background: #fff;
  max-width: 1180px; margin: 2em auto; padding: 0 1em }}
h1 {{ font-size: 1.5em; margin: 0; overflow-wrap: anywhere }}
h2 {{ font-size: 1.15em; margin: 1.6em 0 .2em }}
p {{ margin: .3em 0 .8em }}
.note, thead th {{ color: {charts.MUTED}; font-weight: normal }}
.warning {{ color: #b3261e }}
.scroll {{ overflow: auto }}
.table {{ max-height: 70vh }}
svg {{ width: 100%; min-width: 720px; height: auto }}
table {{ border-collapse: separate; border-spacing: 0; font-variant-numeric: tabular-nums; font-size: 14px }}
th, td {{ padding: .25em .8em; text-align: right; white-space: nowrap; background: #fff;
  border-bottom: 1px solid #eceef1 }}
thead th {{ position: sticky; top: 0; z-index: 1; border-color: {charts.MUTED} }}
tr > :first-child {{ position: sticky; left: 0; text-align: left; padding-left: 0 }}
thead th:first-child {{ z-index: 2 }}
td:nth-child(4) {{ font-weight: 600 }}
tr:hover td {{ background: #f4f6f9 }}
i {{ display: inline-block; width: .7em; height: .7em; border-radius: 50%; margin-right: .6em }}
dt {{ font-weight: 600 }}
dd {{ margin: 0 0 .6em; white-space: pre-wrap; overflow-wrap: anywhere }}
@media print {{ .table {{ max-height: none }} }}
"""


def render_page(comparison: Comparison) -> str:
    heading, *rows = ([*map(escape, row)] for row in comparison.cells())
    body = "\n".join(
        f'<tr><td><i style="background:{charts.colour(place)}"></i>{"<td>".join(row)}'
        for place, row in enumerate(rows)
    )
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(comparison.title)}</title>\n<style>{STYLE}</style>",
        f"<body>\n<h1>{escape(comparison.title)}</h1>",
        f'<p class="note">{escape(comparison.summary)} Runs that differ only in their seed are one row, '
        "and ± is the 95% interval of their mean.</p>",
        f'<p class="warning">{escape(comparison.warning)}</p>' if comparison.warning else "",
        f'<div class="scroll table"><table>\n<thead><tr><th>{"<th>".join(heading)}</thead>',
        f"{body}</table></div>",
        "<h2>Learning curves</h2>",
        _svg(charts.draw_curves, comparison, charts.CURVES_HEIGHT, "Learning curves"),
        f"<h2>Which settings mattered</h2>\n<p>{escape(comparison.verdict)}</p>",
    ]
    if comparison.influences:
        height = charts.influence_height(comparison)
        parts.append(_svg(charts.draw_influence, comparison, height, "The metric against each setting"))
    if comparison.failed:
        errors = (
            f"<dt>{escape(x.path.name)}</dt><dd>{escape(x.error or '')}</dd>" for x in comparison.failed
        )
        parts.append(f"<h2>Failed</h2>\n<dl>{''.join(errors)}</dl>")
    return "\n".join([*parts, "</body>\n</html>\n"])


def _svg(draw: Callable[[Any, Comparison], None], comparison: Comparison, height: float, label: str) -> str:
    """Matplotlib escapes the text in it."""
    with context(["default", {"text.parse_math": False, **charts.STYLE}]):
        draw(figure := Figure((charts.WIDTH, height), layout="constrained"), comparison)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text := io.StringIO(), format="svg", metadata=metadata)
    box, inside = re.split(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', text.getvalue(), maxsplit=1)[1:]
    return f'<div class="scroll"><svg {box} role="img" aria-label="{label}">{inside}</div>'
