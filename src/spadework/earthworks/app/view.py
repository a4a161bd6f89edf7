"""A job as the page shows it: as much as can be read of it, measured if it is whole, and drawn."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import shapely

from spadework.earthworks.app.folder import Folder, named_files, section_of, work_items
from spadework.earthworks.app.messages import described, remedies, worded
from spadework.earthworks.app.roles import WORK, roles_of
from spadework.earthworks.app.sketch import Scale, Sketch
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.frame import Frame
from spadework.earthworks.model.job import Job
from spadework.earthworks.planning.design_check import floor_points
from spadework.earthworks.planning.quantities import Quantities, quantities
from spadework.earthworks.readers.job import read_job
from spadework.earthworks.readers.job.file import DrawingSection
from spadework.earthworks.readers.job.site import Files, surroundings
from spadework.earthworks.reports import web
from spadework.earthworks.reports.quantities import table
from spadework.earthworks.reports.web.shapes import Json
from spadework.utils.errors import InputError

_DRAFT = {"key": "Work", "fill": "#d9634c40", "edge": "#d9634c", "width": 2}
_Kept = TypeVar("_Kept")


class View:
    """`parts` holds what is slow to make, from one view to the next while no file changes."""

    def __init__(self, folder: Folder, parts: dict[str, Any]) -> None:
        self.folder, self._parts = folder, parts
        self.values: Mapping[str, Any] = {}
        self.sketch: Sketch | None = None
        self.scale: Scale | None = None
        self.roles: dict[str, str] = {}
        self.job: Job | None = None
        """If `found` is None, this is only a draft, in which work without a depth has been given one."""
        self.found: Quantities | None = None
        self.problem = ""
        """What stops the job from being measured."""

    def read(self, values: Mapping[str, Any]) -> None:
        self.values, items = values, work_items(values)
        try:
            if drawing := section_of(values, "drawing"):
                self._read_drawing(DrawingSection.read(drawing))
            lacking = [is_drawn(item) and not item.keys() & {"depth", "level"} for item in items]
            if any(lacking):
                draft = [
                    item | {"depth": 1} if lacks else item for item, lacks in zip(items, lacking, strict=True)
                ]
                self.job = read_job(self.folder.job, {"work": draft})
            elif values.get("work"):
                self.job = read_job(self.folder.job)
                self.found = quantities(self.job)
        except Exception as error:  # the page must live on, so that the change can be undone
            self.problem = described(error)

    @property
    def frame(self) -> Frame:
        return self.job.frame if self.job else self.scale.frame if self.scale else Frame()

    @property
    def area(self) -> shapely.Geometry | None:
        """Round the work and its boundary, as far as they are known."""
        if self.job:
            return surroundings([*(each.floor for each in self.job.features), self.job.site.boundary])
        return self.scale and shapely.box(*self.scale.bounds)

    def layers(self) -> list[Json]:
        sketch = self.sketch
        return self._kept("layers", self._drawn, lambda: sketch.layers(self.frame)) if sketch else []

    def to_json(self) -> Json:
        try:
            state = self._shown()
        except Exception as error:
            state, self.problem = {"map": {}}, described(error)
        return state | {"values": self.values, "problem": self.problem and self.message(self.problem)}

    def _shown(self) -> Json:
        job, found, area = self.job, self.found, self.area
        state: Json = {"bounds": area and area.bounds, "map": {"contours": self._contours()}}
        if self.sketch and self.scale:
            state["drawing"] = {
                "key": self._drawn,
                "stated": self.sketch.drawing.units,
                "units": self.frame.units,
                "doubt": worded(self.scale.doubt, self.folder.job),
                "sizes": list(self.scale.sizes.items()),
                "roles": list(self.roles.items()),
            }
        if job:
            state["map"]["site"] = web.site(job)
            state |= {"levels": _ground_levels(job), "spoil": job.spoil_to}
            state["findings"] = self.findings(found.findings if found else job.findings)
        if found:
            state["map"] |= {"depths": web.cut_and_fill(found.design), "work": web.work(found.design)}
            state["quantities"] = found.summary() | {"table": table(found)}
            state["defaults"] = [worded(line, self.folder.job) for line in found.defaults]
        elif job:
            state["map"]["work"] = {"shapes": [web.shape(each.floor, _DRAFT) for each in job.features]}
        return state

    def message(self, text: str) -> Json:
        surveys = {name: keys for keys, name in named_files(self.values) if keys[:1] != ("drawing",)}
        if "layer" in section_of(self.values, "ground") and (drawing := section_of(self.values, "drawing")):
            surveys.setdefault(str(drawing.get("file")), ["ground"])
        return {"text": worded(text, self.folder.job), "remedies": remedies(text, surveys)}

    def findings(self, findings: Iterable[Finding]) -> list[Json]:
        return [
            self.message(each.message)
            | {"severity": each.severity, "marker": each.place and web.marker(each, n)}
            for n, each in enumerate(findings, 1)
        ]

    def _read_drawing(self, settings: DrawingSection) -> None:
        self.sketch = self._kept(
            "sketch", settings, lambda: Sketch(self.folder.path / settings.file, settings)
        )
        self.roles = roles_of(self.values, self.sketch)
        work, boundary = (
            [k for k, role in self.roles.items() if role in some] for some in (WORK, ["boundary"])
        )
        self.scale = self.sketch.scale(work, boundary)

    @property
    def _drawn(self) -> str:
        """Changes whenever the drawing's layers must be drawn again."""
        drawing = {"drawing": section_of(self.values, "drawing")}
        return digest(
            drawing, self.folder.stamps(drawing), self.frame, self.sketch and len(self.sketch.shapes)
        )

    def _contours(self) -> Json:
        if (area := self.area) is None or (self.scale and self.scale.doubt):
            return {}
        given, files = section_of(self.values, "ground"), Files(self.folder.path, self.frame)
        drawing = self.folder.path / str(section_of(self.values, "drawing").get("file"))

        def contours() -> Json:
            ground = self.job.ground if self.job else files.ground(given, drawing, area)
            around = area.envelope.buffer(area.length / 4, 2)
            return web.contours(ground, around if ground.outline is None else around & ground.outline)

        with contextlib.suppress(InputError):  # it is reported once there is work on it
            return self._kept("contours", (given, self.frame, area.wkb), contours)
        return {}

    def _kept(self, name: str, key: Any, make: Callable[[], _Kept]) -> _Kept:
        if name not in self._parts or self._parts[name][0] != key:
            self._parts[name] = key, make()
        return self._parts[name][1]


def is_drawn(item: Mapping[str, Any]) -> bool:
    return bool(item.keys() & set(WORK))


def digest(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _ground_levels(job: Job) -> list[tuple[str, float, float]]:
    """The lowest and highest ground over the floors of each name, which helps in choosing a level."""
    levels: dict[str, list[np.ndarray]] = {}
    for feature in job.features if job.ground.kind != "level" else ():
        levels.setdefault(feature.name, []).append(job.ground.levels(floor_points(feature.floor)))
    joined = {name: np.concatenate(parts) for name, parts in levels.items()}
    return [
        (name, np.nanmin(each), np.nanmax(each)) for name, each in joined.items() if np.isfinite(each).any()
    ]
