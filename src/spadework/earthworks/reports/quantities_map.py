"""A cut-and-fill map: depths in colour over the ground's contours, with the figures and notes beneath."""

import textwrap

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import BoundaryNorm
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.quantities import Quantities
from spadework.earthworks.planning.volumes import cut_depths
from spadework.earthworks.reports.protect import metadata
from spadework.utils.charts import FAINT, INK, PAPER, figure
from spadework.utils.files import PathLike

_WIDTH, _LINE = 11.0, 0.17  # inches: of the sheet, and of a line of text
_PIXELS = 1500  # along the longer side of the map
_MAX_NAMES = 30  # names on the map, and rows of the table
_STYLE = {"font.size": 8.5, "savefig.dpi": 180, "figure.constrained_layout.w_pad": 0.15}
_CONTOUR = "#b08d57"
_HALO = [withStroke(linewidth=2.5, foreground=PAPER)]


def write_map(found: Quantities, path: PathLike, table: list[list[str]], notes: list[str]) -> None:
    design, heading = found.design, found.design.job.title.heading
    low, high = shapely.total_bounds(design.extents).reshape(2, 2)
    size = high - low + 0.12 * (high - low).max() + 2
    size = np.maximum(size, size[::-1] * (1.2, 0.45))  # widened to suit the sheet
    low, high = (low + high - size) / 2, (low + high + size) / 2
    if len(table) > _MAX_NAMES + 2:
        table = [
            *table[:_MAX_NAMES],
            [f"and {len(table) - _MAX_NAMES - 1:,} more", *[""] * len(table[0][1:])],
            table[-1],
        ]
    lines = [
        line for note in notes[1:] for line in textwrap.wrap(note, 165, max_lines=4, subsequent_indent="   ")
    ]
    if len(lines) > 4 * _MAX_NAMES:
        lines[3 * _MAX_NAMES : -_MAX_NAMES] = ["… the CSV file has every finding"]
    heights = [9 * size[1] / size[0], 1.3 * _LINE * len(table), _LINE * len(lines)]
    with figure(path, _WIDTH, sum(heights) + 1.6, _STYLE, metadata=metadata(path, "quantities")) as sheet:
        plan, figures, words = sheet.subplots(3, height_ratios=heights)
        sheet.suptitle(f"Cut and fill{': ' * bool(heading)}{heading:.90}", size=13, weight="bold")
        plan.set_title(notes[0], size=10, color=INK if found.ok else "#b91c1c")
        _depths(plan, design, low, high)
        _outlines(plan, design, shapely.box(*low, *high))
        _labels(plan, found)
        _axes(plan, design, low, high)
        cells = [[f"{cell:.24}" for cell in row] for row in table]
        drawn = figures.table(cells, bbox=figures.viewLim, edges="horizontal")
        for (row, _), cell in drawn.get_celld().items():
            cell.set(edgecolor="#d1d5db")
            cell.get_text().set(weight="bold" if row in (0, len(table) - 1) else "normal")
        words.text(0, 1, "\n".join(lines), va="top", size=8, linespacing=1.4, in_layout=False)
        figures.set_axis_off()
        words.set_axis_off()


def _depths(plan: Axes, design: Design, low: np.ndarray, high: np.ndarray) -> None:
    pixel = (high - low).max() / _PIXELS
    x, y = np.meshgrid(*(np.arange(a + pixel / 2, b, pixel) for a, b in zip(low, high, strict=True)))
    points = np.column_stack([x.ravel(), y.ravel()])
    levels = design.at(points)
    depth = np.ma.array(cut_depths(design, levels, points).round(4), mask=levels.feature < 0).reshape(x.shape)
    most = max(np.percentile(np.abs(depth.compressed()), 99.5) if depth.count() else 0, 0.05)
    bands = MaxNLocator(12, steps=[1, 2, 2.5, 5, 10], symmetric=True).tick_values(-most, most)
    extent = low[0], x.max() + pixel / 2, low[1], y.max() + pixel / 2
    norm = BoundaryNorm(bands, 256, extend="both")
    image = plan.imshow(depth, "RdBu_r", norm, origin="lower", extent=extent, interpolation="nearest")
    label = "Metres of fill (blue) and of cut (red)" + ", after topsoil" * bool(design.job.soil.topsoil)
    key = plan.figure.colorbar(image, ax=plan, shrink=0.8, pad=0.02, label=label)
    key.set_ticks(bands, labels=[f"{abs(band):.4g}" for band in np.round(bands, 9)])
    ground = np.ma.masked_invalid(levels.ground.reshape(x.shape)[::2, ::2])
    if ground.count() and np.ptp(ground.compressed()) > 0.01:
        steps = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(ground.min(), ground.max())
        contours = plan.contour(x[::2, ::2], y[::2, ::2], ground, steps, colors=_CONTOUR, linewidths=0.4)
        for text in plan.clabel(contours, fontsize=6, fmt="%g")[2 * _MAX_NAMES :]:
            text.set_visible(False)
        plan.add_line(
            Line2D([], [], color=_CONTOUR, lw=0.6, label=f"Ground, every {steps[1] - steps[0]:g} m")
        )


def _outlines(plan: Axes, design: Design, view: shapely.Geometry) -> None:
    job = design.job
    for label, shapes, colour, style in (
        ("Edge of the survey", [job.ground.outline], FAINT, ":"),
        ("Boundary", [job.site.boundary], "#15803d", "-."),
        ("Obstacle", [each.geometry for each in job.site.near("obstacles", view, 0)], FAINT, "-"),
        ("Crest or toe", [each.extent for each in design.formations if each.battered], INK, "--"),
        ("Floor", [feature.floor for feature in job.features], INK, "-"),
    ):
        parts = shapely.get_parts([shape for shape in shapes if shape is not None])
        edges = [*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) == 1]]
        if lines := [shapely.get_coordinates(edge) for edge in edges if edge.intersects(view)]:
            plan.add_collection(LineCollection(lines, colors=colour, linestyles=style, lw=0.6, label=label))
    if plan.get_legend_handles_labels()[0]:
        plan.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.5, ncols=6, frameon=False)


def _labels(plan: Axes, found: Quantities) -> None:
    largest = {
        each.name: each.floor for each in sorted(found.design.job.features, key=lambda f: f.floor.area)
    }
    for name, floor in list(largest.items())[:_MAX_NAMES]:
        place = floor.point_on_surface().coords[0]
        plan.annotate(
            f"{name:.30}", place, (0, 6), textcoords="offset points", ha="center", path_effects=_HALO
        )
    for number, finding in enumerate(found.findings[:_MAX_NAMES], 1):
        if finding.place:
            disc = {
                "boxstyle": "circle",
                "fc": "#fde047" if finding.severity == "error" else PAPER,
                "lw": 0.6,
            }
            arrow = {"arrowstyle": "-", "lw": 0.8, "shrinkB": 0}
            offset = 24 * np.cos(2.4 * number), 24 * np.sin(2.4 * number)  # apart, where they share a place
            plan.annotate(str(number), finding.place, offset, "data", "offset points", arrow, bbox=disc)


def _axes(plan: Axes, design: Design, low: np.ndarray, high: np.ndarray) -> None:
    plan.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    plan.ticklabel_format(style="plain", useOffset=False)
    frame = design.job.frame
    origin = f" of {frame.label((0, 0))}" * any(frame.centre)
    plan.set(xlabel=f"Metres east{origin}", ylabel="Metres north")
