"""A run's folder: its settings, its numbered checkpoints, and a lock that keeps it to one writer."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from spadework.core.errors import InputError
from spadework.core.files import PARTIAL, atomic
from spadework.runs import archive


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best = path / "best.safetensors"

    @classmethod
    def unused(cls, task: str) -> "RunFolder":
        """A new folder under runs/."""
        for number in count(1):
            try:
                (path := Path("runs", f"{re.sub(r'[^A-Za-z0-9_.-]+', '-', task)}-{number}")).mkdir(
                    parents=True
                )
            except FileExistsError:
                continue
            return cls(path)
        raise AssertionError

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock, and clear away what a killed writer left half done."""
        try:
            lock = FileLock(self.path / ".lock", blocking=False).acquire()
        except Timeout:
            raise InputError(f"{self.path} is being written by another process") from None
        with lock:
            for partial in self.path.rglob(f"{PARTIAL}*"):
                partial.unlink()
            yield

    @contextmanager
    def creating(self) -> Iterator[None]:
        """Make the folder and hold its lock. Of two runs that race for one name, the second is refused."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self.writing():
            if self.checkpoints():
                raise InputError(f"{self.path} already exists; choose another name")
            yield

    def describe(self, run: dict[str, Any]) -> None:
        """Write the settings for people to read. A resume takes them from the checkpoint."""
        versions = {name: version(name) for name in ("spadework", "jax", "numpy", "optax")}
        about = {"format": archive.FORMAT, **run, "versions": {"python": sys.version.split()[0], **versions}}
        with atomic(self.path / "run.json") as partial:
            partial.write_text(json.dumps(about, indent=2) + "\n")

    def checkpoint(self, steps: int) -> Path:
        return self.path / "checkpoints" / f"{steps:013d}.safetensors"

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.path.glob(f"checkpoints/{'[0-9]' * 13}.safetensors"))

    def latest(self) -> Path:
        """The newest checkpoint that is whole."""
        problem = InputError(f"{self.path} is not a run folder: it holds no checkpoint")
        if not self.path.exists():
            raise InputError(f"{self.path}: no such run folder")
        for path in reversed(self.checkpoints()):
            try:
                archive.read_header(path)
            except archive.DamagedError as error:
                problem = error
                continue
            if isinstance(problem, archive.DamagedError):
                print(f"{problem}; using {path}", file=sys.stderr)
            return path
        raise problem

    def prune(self, newest: int, keep: int, best: int | None) -> None:
        """Keep the `keep` checkpoints up to the one at `newest` steps, and the one at `best`."""
        for path in [path for path in self.checkpoints() if int(path.stem) <= newest][:-keep]:
            if int(path.stem) != best:
                path.unlink()
