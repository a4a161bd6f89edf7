"""Typed settings, and the one way to read them from `KEY=VALUE` pairs, YAML files and dictionaries."""

import contextlib
import difflib
import json
import os
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from spadework.core.errors import InputError
from spadework.core.files import PathLike


class Settings(BaseModel):
    """Frozen and hashable. Each field has one default, one line of help and a check."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, *layers: Mapping[str, Any] | None) -> Self:
        """Build from nested or dotted dictionaries, later ones winning. Raises `InputError`."""
        try:
            return cls.model_validate(merge(*layers))
        except ValidationError as error:
            problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        name, value = ".".join(map(str, problem["loc"])), problem["input"]
        if problem["type"] == "extra_forbidden":
            while isinstance(value, dict) and value:
                key, value = next(iter(value.items()))
                name = f"{name}.{key}"
            raise unknown("setting", name, cls.names())
        message = problem["msg"].removeprefix("Value error, ")
        given = "" if isinstance(value, dict) else f" (got {value!r:.60})"
        raise InputError(f"{name}: {message}{given}" if name else message)

    @classmethod
    def part_of(cls, whole: "Settings") -> Self:
        """These settings alone, out of a class that combines them with others."""
        return cls(**{name: getattr(whole, name) for name in cls.model_fields})

    @classmethod
    def names(cls) -> Iterator[str]:
        """Every dotted name."""
        for name, field in cls.model_fields.items():
            yield name
            for kind in (field.annotation, *typing.get_args(field.annotation)):
                if isinstance(kind, type) and not typing.get_args(kind) and issubclass(kind, Settings):
                    yield from (f"{name}.{inner}" for inner in kind.names())

    def describe(self, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
        """The dotted name, value and help of every setting."""
        values = self.model_dump(mode="json")
        for name, field in type(self).model_fields.items():
            if isinstance(section := getattr(self, name), Settings):
                yield from section.describe(f"{prefix}{name}.")
            else:
                yield prefix + name, values[name], field.description or ""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""

    def likeness(other: str) -> float:
        pairs = (name, other), (name.rpartition(".")[2], other.rpartition(".")[2])
        whole, last = (difflib.SequenceMatcher(None, a.lower(), b.lower()).ratio() for a, b in pairs)
        return whole + last

    nearest = max(known, key=likeness, default=None)
    return InputError(f"unknown {kind} {name!r}" + (f"; the nearest is {nearest!r}" if nearest else ""))


class _Named(dict[str, Any]):
    """A name and changes to it, as in `airframe=iris airframe.mass=2`. Like a name, it replaces all below."""


def merge(*layers: Mapping[str, Any] | None) -> dict[str, Any]:
    """One nested dictionary from nested or dotted ones, later ones winning. Changes none of them."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in (layer or {}).items():
            head, dot, rest = str(key).partition(".")
            if dot:
                value = {rest: value}
            if isinstance(value, Mapping):
                below = merged.get(head)
                if isinstance(value, _Named) or not isinstance(below, dict | str):
                    below = _Named() if isinstance(value, _Named) else {}
                below = _Named(preset=below) if isinstance(below, str) else below
                value = type(below)(merge(below, value))
            merged[head] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged


class Text(str):
    """A value from the command line, whose type the setting decides."""


def typed(value: Any) -> Any:
    """For a setting that takes anything: read the command line's text as numbers, flags and the like."""
    if isinstance(value, Mapping):
        return {key: typed(inner) for key, inner in value.items()}
    if not isinstance(value, Text):
        return value
    with contextlib.suppress(ValueError):
        return json.loads(value.lower() if value in ("True", "False") else value)
    return str(value)


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` pairs. Lists, mappings and `null` are YAML; the setting's type reads the rest."""
    values: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}")
        values[key] = parse_yaml(text, key) if text.startswith(("[", "{")) or text == "null" else Text(text)
    return merge(dict(sorted(values.items(), key=lambda pair: pair[0].count("."))))


def read_yaml(path: PathLike, nest: bool = True) -> dict[str, Any]:
    """A YAML file of settings. With `nest`, dotted names become nested dictionaries."""
    try:
        values = parse_yaml(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected lines of `name: value`")
    return merge(values) if nest else values


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {' '.join(str(error).split())[:200]}") from None
