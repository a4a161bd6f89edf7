"""One open job. The file on disk is the only state: every change is saved at once, and then read back."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spadework import __version__
from spadework.earthworks.app import results, uploads
from spadework.earthworks.app.editing import Change, edited, values_of
from spadework.earthworks.app.folder import Folder, find_job
from spadework.earthworks.app.history import History, OutdatedError
from spadework.earthworks.app.roles import WORK, assign
from spadework.earthworks.app.sketch import in_drawing
from spadework.earthworks.app.uploads import Part, joining
from spadework.earthworks.app.view import View, digest
from spadework.earthworks.app.worker import Worker
from spadework.earthworks.model.fields import Point
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.readers.cache import caching
from spadework.earthworks.readers.job.file import JobFile
from spadework.earthworks.readers.job.methods import read_soil
from spadework.earthworks.reports.web.shapes import Json
from spadework.utils.errors import InputError
from spadework.utils.settings import MAX_BYTES

NEW = b"# A job for spadework. Lengths are metres, and coordinates are the drawing's.\n"


class Session:
    """Use it within `current`, which takes one request at a time."""

    def __init__(self, target: Path) -> None:
        job, drawing = find_job(target)
        self.folder, self.worker = Folder(job, drawing), Worker(results.warm_up)
        self.history, self._lock = History(self.folder), threading.RLock()
        self._parsed: dict[Any, Any] = {}
        self._parts: dict[str, Any] = {}
        self._seen, self._stamps, self._fingerprint = "", list[Any](), ""
        self._state: Json | None = None
        self.view = View(self.folder, self._parts)
        if drawing:
            with self.current():
                self.use("drawing", drawing.name)

    @contextmanager
    def current(self, revision: str | None = None) -> Iterator[None]:
        """Catch up with the files. A change must give the `revision` of the job that it was made on."""
        with self._lock:
            self._catch_up()
            if revision not in (None, self.history.revision):
                raise OutdatedError
            yield

    @property
    def results(self) -> Path:
        return self.folder.allowed(self.folder.store / "results" / self._fingerprint)

    @property
    def version(self) -> str:
        """Changes whenever `state` does."""
        summaries = sorted(self.results.glob("*-summary.json"))
        return digest(
            self._seen, self.folder.inputs(), [(each, each.stat().st_mtime_ns) for each in summaries]
        )

    def state(self) -> Json:
        self._catch_up()
        history, version = self.history, self.version
        with caching(self._parsed):
            self._state = self._state or self.view.to_json()
        if plan := results.read(self.results, "plan"):
            plan["findings"] = self.view.findings([Finding.read(each) for each in plan["findings"]])
        return self._state | {
            "version": version,
            "revision": history.revision,
            "path": str(self.folder.job),
            "text": history.text.decode("utf-8-sig", "replace"),
            "undo": bool(history.past),
            "redo": bool(history.future),
            "inputs": self.folder.inputs(),
            "plan": plan,
            "options": results.read(self.results, "options"),
        }

    # Changes

    def change(self, changes: Sequence[Change]) -> None:
        self.save(edited(self.history.text or NEW, changes, self.folder.job.name))

    def save(self, text: bytes) -> None:
        """Refuses a text that names a forbidden file, or brings a wrong key or value to a sound job."""
        if len(text) > MAX_BYTES:
            raise InputError(f"the job file would have {len(text):,} bytes, over {MAX_BYTES:,}")
        values = values_of(text, self.folder.job.name)
        self.folder.stamps(values)
        if (fault := _fault(values)) and not _fault(self.view.values):
            raise fault
        self.history.save(text)

    def save_text(self, text: str) -> None:
        self.save(text.encode(errors="replace"))

    def give_role(self, layer: str, role: str, click: Point | None = None, near: float = 0.0) -> None:
        """With a `click`, work is given only the shape that lies within `near` metres of it, or round it."""
        if (sketch := self.view.sketch) is None:
            raise InputError("the job has no drawing")
        frame, at = self.view.frame, None
        if click and role in WORK:
            at = in_drawing(frame, sketch.picking(layer, frame, click, near, role == "trench"))
        self.change(assign(self.view.values, sketch, layer, role, at))

    def place_gate(self, at: Point) -> None:
        self.change([Change(("site", "gate"), in_drawing(self.view.frame, at))])

    def use(self, part: Part, name: str, settings: dict[str, Any] | None = None) -> None:
        """Give a file that is in the folder its part in the job."""
        self.change(joining(self.view, part, self.folder.allowed(name), settings or {})(name))

    def upload(self, part: Part, files: list[Any], settings: dict[str, Any]) -> None:
        with uploads.staged(self.folder, files) as path:
            changes = joining(self.view, part, path, settings)
            self.change(changes(uploads.kept(self.folder, path)))

    # Tasks

    def plan(self) -> None:
        self._begin("plan", results.plan, self.view.job)

    def compare(self) -> None:
        self._begin("options", results.options, self.folder.job)

    def _begin(self, name: str, function: Callable[..., None], source: Any) -> None:
        if not self.view.found:
            raise InputError("the job needs its quantities before it can be planned")
        results.make_room(self.results)
        self.worker.run(name, function, source, self.results)

    def _catch_up(self) -> None:
        values, stamps, problem = dict[str, Any](), list[Any](), ""
        try:
            self.history.look()
            values = values_of(self.history.text, self.folder.job.name)
            stamps = self.folder.stamps(values)
        except InputError as error:
            problem = str(error)
        if (seen := digest(self.history.revision, stamps, problem)) == self._seen:
            return
        if stamps != self._stamps:
            self._parsed.clear()
            self._parts.clear()
        self.view, self._state = View(self.folder, self._parts), None
        if problem:
            self.view.values, self.view.problem = values, problem
        else:
            with caching(self._parsed):
                self.view.read(values)
        if (fingerprint := digest(__version__, values, stamps)) != self._fingerprint:
            self.worker.cancel()
        self._seen, self._stamps, self._fingerprint = seen, stamps, fingerprint


def _fault(values: Mapping[str, Any]) -> InputError | None:
    """The first wrong key or value. Work that is still to be given is no fault."""
    try:
        file = JobFile.of({**values, "work": values.get("work") or [{"pit": "LAYER"}]}, None)
        read_soil({key: value for key, value in file.soil.items() if key != "file"}, Path(), [])
    except InputError as error:
        return error
    return None
