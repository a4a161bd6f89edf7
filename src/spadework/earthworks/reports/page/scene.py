"""The site as SVG, in metres in the site frame, as it stands when the plan is done."""

import math
from html import escape

import numpy as np
import shapely

from spadework.earthworks.grid.geometry import HEADINGS, geometry
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports.layers import route_points
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.shapes import lines_of, outline_of
from spadework.earthworks.reports.steps import Step, centres, stations_of, survey_of
from spadework.earthworks.reports.views import closest_view, whole_view

MAX_LABELS = 40
_DIMENSIONS = (" line point", " line", "")
_KEYS = {
    "to-dig": "To dig",
    "dug": "Dug",
    "pile": "Spoil (darker is higher)",
    "obstacle": "Obstacle",
    "no_dump": "No spoil",
    "dump_zone": "Spoil zone",
    "utility": "Utility and its buffer",
    "boundary": "Boundary",
    "route": "Route",
    "station": "Station (S: start)",
}


class Scene:
    def __init__(self, plan: Plan, steps: list[Step]) -> None:
        self.plan, self.steps, self.size = plan, steps, plan.site.tile_size
        self.box = shapely.box(*whole_view(plan))
        self.drawn = [(shape, shape.geometry()) for shape in survey_of(plan).shapes]
        site = plan.site
        self.masks = {"dump_zone": site.target > 0, "no_dump": ~site.dumpable, "obstacle": site.obstacles}

    def legend(self) -> list[tuple[str, str]]:
        present = {"to-dig", "dug", "pile", "route", "station", *(shape.role for shape, _ in self.drawn)}
        present |= set() if self.drawn else {kind for kind, mask in self.masks.items() if mask.any()}
        left = [(f"left-{i % 4}", f"Left: {escape(reason)}") for i, reason in enumerate(self.plan.left)]
        return [(kind, label) for kind, label in _KEYS.items() if kind in present] + left

    def svg(self) -> str:
        plan, heights = self.plan, self.plan.replay.heights
        levels = np.minimum(heights, palette.PILE_TOP)
        piles = [
            f'<path class="level" fill="{palette.pile_colour(n)}" d="{self._tiles(levels == n)}"/>'
            for n in range(1, palette.PILE_TOP + 1)
        ]
        cuts = "".join(
            _path(outline_of(s.work.tiles, self.size)) for s in self.steps if s.work and s.kind == "dig"
        )
        route = _path(shapely.LineString(np.vstack([route_points(plan)[:1], route_points(plan)])))
        parts = [
            *self._ground(),
            f'<path class="to-dig" d="{self._tiles(plan.site.target < 0)}"/>',
            f'<path class="dug" id="dug" d="{self._tiles(heights < 0)}"/>',
            f'<path class="cuts" d="{cuts}"/>',
            *piles,
            *(
                f'<path class="left left-{i % 4}" d="{_path(outline_of(tiles, self.size))}"/>'
                for i, tiles in enumerate(plan.left.values())
            ),
            *self._shapes("dig", "utility", "obstacle", "boundary"),
            '<path class="changed" id="changed"/>',
            f'<path class="route ahead" d="{route}"/><path class="route" id="driven" d="{route}"/>',
            self._machine(),
            *self._labels(),
        ]
        return "\n".join(parts)

    def _tiles(self, mask: np.ndarray) -> str:
        return _path(outline_of(np.argwhere(mask), self.size))

    def _ground(self) -> list[str]:
        plots = [shape for drawn, shape in self.drawn if drawn.role == "boundary"] or [self.box]
        ground = [f'<path class="ground" d="{_path(plot)}"/>' for plot in plots]
        if not self.drawn:
            return ground + [
                f'<path class="{kind}" d="{self._tiles(mask)}"/>' for kind, mask in self.masks.items()
            ]
        buffer = survey_of(self.plan).clearances.utility_buffer
        buffers = [shape.buffer(buffer) for drawn, shape in self.drawn if drawn.role == "utility"]
        return [
            *ground,
            *self._shapes("dump_zone", "no_dump"),
            *(f'<path class="buffer" d="{_path(b)}"/>' for b in buffers),
        ]

    def _shapes(self, *roles: str) -> list[str]:
        return [
            f'<path class="{role}{_DIMENSIONS[shapely.get_dimensions(shape)]}" d="{_path(shape)}">'
            f"<title>{escape(drawn.name or role.replace('_', ' '))}</title></path>"
            for role in roles
            for drawn, shape in self.drawn
            if drawn.role == role
        ]

    def _machine(self) -> str:
        machine, tables = self.plan.machine, geometry(self.plan.machine, self.size)
        half, side = machine.length / 2, machine.width / 2
        near, far = tables.min_reach * self.size, tables.max_reach * self.size
        cos, sin = math.cos(math.radians(30)), math.sin(math.radians(30))
        sector = (
            f"M{near * cos:.2f} {-near * sin:.2f}L{far * cos:.2f} {-far * sin:.2f}"
            f"A{far:.2f} {far:.2f} 0 0 1 {far * cos:.2f} {far * sin:.2f}L{near * cos:.2f} {near * sin:.2f}"
            f"A{near:.2f} {near:.2f} 0 0 0 {near * cos:.2f} {-near * sin:.2f}z"
        )
        x, y = centres(self.plan, self.plan.route[-1:])[0]
        base, cabin = self.plan.route[-1, 2:4] * -360 // HEADINGS
        bucket = (near + far) / 2
        return (
            f'<g id="machine" transform="translate({x:.2f} {y:.2f}) rotate({base})">'
            + "".join(_rect("track", -half, top, 2 * half, side * 0.5) for top in (-side, side * 0.5))
            + f'<g id="cabin" transform="rotate({cabin})"><path class="sector" id="sector" d="{sector}"/>'
            + _rect("body", -half * 0.75, -side * 0.72, half * 1.3, side * 1.44)
            + _rect("glass", half * 0.05, -side * 0.62, half * 0.42, side * 0.46)
            + _rect("body", half * 0.2, -side * 0.13, bucket - half * 0.2, side * 0.26)
            + _rect("track", bucket, -side * 0.3, side * 0.45, side * 0.6)
            + "</g></g>"
        )

    def _labels(self) -> list[str]:
        named = [(drawn, shape.intersection(self.box)) for drawn, shape in self.drawn if drawn.name]
        labels = [
            f'<text class="name" x="{point.x:.2f}" y="{point.y:.2f}">{escape(drawn.name[:40])}</text>'
            for drawn, shape in (named if len(named) <= MAX_LABELS else [])
            if drawn.role not in ("boundary", "start") and not shape.is_empty
            for point in [
                shape.interpolate(0.5, normalized=True)
                if shape.geom_type == "LineString"
                else shape.point_on_surface()
            ]
        ]
        return labels + self._stations()

    def _stations(self) -> list[str]:
        """Sized for the view of the work. One that would hide an earlier one's number is only a dot."""
        stations = stations_of(self.steps)
        places = centres(self.plan, np.array([self.plan.start[:2], *(step.tile for step in stations)]))
        radius = closest_view(self.plan).unit * (1.26 if len(stations) <= MAX_LABELS else 0.9)
        dots, marks, numbered = [], [], np.zeros((0, 2))
        for step, place in zip(stations, places[1:], strict=True):
            if (np.hypot(*(numbered - place).T) < 1.6 * radius).any():
                dots.append(_mark("station", place, radius / 3, ""))
            else:
                marks.append(_mark("station", place, radius, str(step.station)))
                numbered = np.vstack([numbered, place])
        return [*dots, _mark("station start", places[0], 12, "S"), *marks]


def _mark(kind: str, place: np.ndarray, radius: float, text: str) -> str:
    return (
        f'<g class="{kind}" transform="translate({place[0]:.2f} {place[1]:.2f}) scale({radius / 12:.3f})">'
        f'<g><circle r="12"/><text>{text}</text></g></g>'
    )


def _rect(kind: str, x: float, y: float, width: float, height: float) -> str:
    return (
        f'<rect class="{kind}" x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}" rx=".15"/>'
    )


def _path(shape: shapely.Geometry) -> str:
    return "".join(
        "M"
        + " ".join(f"{value:g}" for value in points.round(2).flat)
        + ("z" if ring or len(points) == 1 else "")
        for points, ring in lines_of(shape)
    )
