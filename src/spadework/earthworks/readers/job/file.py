"""The keys of a job file. Lengths are metres, and coordinates are the drawing's."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spadework.earthworks.model.clearances import Clearances
from spadework.earthworks.model.fields import Coordinate, Point
from spadework.earthworks.model.job import Title
from spadework.earthworks.model.machine import Truck
from spadework.earthworks.model.rates import Price, Rates
from spadework.earthworks.readers.drawings.names import Role
from spadework.earthworks.readers.drawings.settings import Names, Reading
from spadework.utils.errors import InputError
from spadework.utils.settings import Settings, merge

KINDS = "pit", "trench", "pad", "surface", "pipes"
SHORT_FORMS = {"drawing": "file", "soil": "type", "title": "name", "spoil": "to"}
"""For each section that may be one word, as in `soil: clay`, the key that the word is for."""
SITE_ROLES: dict[str, Role] = {
    "boundary": "boundary",
    "obstacles": "obstacle",
    "no_spoil": "no_dump",
    "utilities": "utility",
}
"""The role of the layers that each key of `site` names."""


def _pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _file_alone(value: Any) -> Any:
    """`merge` calls a plain value that has settings beside it a preset."""
    if isinstance(value, Mapping):
        return {"file" if key == "preset" else key: each for key, each in value.items()}
    return {"file": value} if isinstance(value, str) else value


def _slope(value: Any) -> Any:
    """Metres across for each metre up, from `1.5`, `1.5:1` or `vertical`."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() == "vertical":
        return 0.0
    if not (ratio := re.fullmatch(r"\s*(\d*\.?\d+)\s*(?::\s*(\d*\.?\d+)\s*)?", value)):
        raise ValueError("give metres across for each metre up (1.5 or 1.5:1), vertical or shored")
    across, up = float(ratio[1]), float(ratio[2] or 1)
    if not up or (across == 1 and up != 1):  # British drawings put the rise first, and American ones the run
        raise ValueError(f"this can be read two ways; for {up:g} m across to each metre up, write {up:g}:1")
    return across / up


Slope = Annotated[float, Field(ge=0, le=100), BeforeValidator(_slope)]
Source = Annotated[dict[str, Any] | None, BeforeValidator(_file_alone)]
Depth = Annotated[float, Field(ge=0, le=100)]


class Sides(Settings):
    sides: Slope | None = Field(None, description="across for each metre up, vertical or shored")
    shored: bool = False

    @model_validator(mode="before")
    @classmethod
    def _shored(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and str(values.get("sides")).strip().lower() == "shored":
            return {**values, "sides": 0.0, "shored": True}
        return values


class Work(Sides):
    """One item of `work`."""

    name: str = Field("", max_length=200, coerce_numbers_to_str=True)
    pit: Names = ()
    trench: Names = ()
    pad: Names = ()
    surface: Source = None
    pipes: Source = None
    at: Point | None = Field(None, description="picks the smallest shape round it, or the nearest line")
    depth: Annotated[tuple[Depth, Depth], BeforeValidator(_pair)] | None = None
    level: Annotated[tuple[Coordinate, Coordinate], BeforeValidator(_pair)] | None = None
    balance: bool = Field(False, description="what `level: balance` sets")
    fall: Point | None = Field(None, description="the floor's drop per metre east and north")
    width: float | None = Field(None, gt=0, le=100)
    bedding: float | None = Field(None, ge=0, le=5, description="dug below a pipe's invert")
    working_space: float = Field(0.0, ge=0, le=20)
    fill_sides: Slope | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def layers(self) -> tuple[str, ...]:
        return self.pit or self.trench or self.pad

    @property
    def label(self) -> str:
        return self.name or ", ".join(self.layers)[:200] or self.kind.title()

    @property
    def lacks_depth(self) -> bool:
        return bool(self.layers) and not (self.depth or self.level or self.balance)

    @model_validator(mode="before")
    @classmethod
    def _balance(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and str(values.get("level")).lower() == "balance":
            return {**values, "level": None, "balance": True}
        return values

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            raise ValueError(f"give just one of {', '.join(KINDS)}")
        for key, kinds in _ONLY_FOR.items():
            if getattr(self, key) != type(self).model_fields[key].default and self.kind not in kinds:
                raise ValueError(f"{key} is for {' or '.join(kinds)}, not {self.kind}")
        if sum(map(bool, (self.depth, self.level, self.balance))) > 1:
            raise ValueError("give a depth or a level, not both")
        if self.kind != "trench" and len(set(self.depth or self.level or ())) > 1:
            raise ValueError(f"two depths or levels run along a trench; a {self.kind} slopes by `fall`")
        if self.depth == (0, 0) and self.kind != "pad":
            raise ValueError("the depth is 0")
        if self.shored and self.sides:
            raise ValueError("shored sides are vertical")
        if self.fall and max(map(abs, self.fall)) > 1:
            raise ValueError("fall is in metres for each metre east and north: 1 in 50 is 0.02")
        return self


_ONLY_FOR = {
    "at": ("pit", "trench", "pad"),
    "depth": ("pit", "trench", "pad"),
    "level": ("pit", "trench", "pad"),
    "balance": ("pad",),
    "fall": ("pit", "pad"),
    "width": ("trench", "pipes"),
    "bedding": ("pipes",),
    "working_space": ("pit", "trench", "pad", "pipes"),
    "fill_sides": ("pad", "surface"),
}


class DrawingSection(Reading):
    file: str


class SiteSection(Settings):
    boundary: Names = ()
    obstacles: Names = ()
    no_spoil: Names = ()
    utilities: Names = ()
    gate: Point | None = None


class PlantSection(Settings):
    excavators: Annotated[
        tuple[Any, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
    ] = Field((), max_length=100)
    output: float | None = Field(None, gt=0, le=10_000)
    spreading: float | None = Field(None, gt=0, le=10_000)
    set_up_seconds: float | None = Field(None, ge=0, le=86_400)
    efficiency: float = Field(0.75, gt=0, le=1)
    day_hours: float = Field(8.0, gt=0, le=24)


class SpoilSection(Settings):
    to: Literal["truck", "beside", "stockpile"] | None = None
    area: Names = ()


class TrucksSection(Truck):
    bay: Names = ()


class StratumSection(Settings):
    name: str = Field(min_length=1, max_length=200, coerce_numbers_to_str=True)
    top: Source = None
    level: Coordinate | None = None
    depth: Depth | None = None
    type: str | None = None
    density: float | None = None
    swell: float | None = None
    bucket_fill: float | None = None
    output: float | None = Field(None, ge=0.01, le=10_000)
    price: Price = 0.0

    @model_validator(mode="before")
    @classmethod
    def _top_as_ground_is_given(cls, values: Any) -> Any:
        top = values.get("top") if isinstance(values, Mapping) else None
        plain = isinstance(top, Mapping) and top and top.keys() <= {"level", "depth"}
        return {**values, "top": None, **values["top"]} if plain else values

    @model_validator(mode="after")
    def _has_a_top(self) -> Self:
        if sum(each is not None for each in (self.top or None, self.level, self.depth)) != 1:
            raise ValueError("give its top as just one of `top: FILE`, `level` and `depth`")
        return self


class Methods(Settings):
    """The sections that say how the work is done, which a drawing given alone takes too."""

    title: Title = Field(default_factory=Title)
    ground: dict[str, Any] = Field(default_factory=dict)
    soil: dict[str, Any] = Field(default_factory=dict)
    strata: tuple[StratumSection, ...] = Field((), max_length=20)
    as_dug: Source = None
    plant: PlantSection = Field(default_factory=PlantSection)
    spoil: SpoilSection = Field(default_factory=SpoilSection)
    trucks: TrucksSection | None = None
    dumpers: Truck | None = None
    rates: Rates | None = None
    clearances: Clearances = Field(default_factory=Clearances)

    @field_validator("soil", mode="before")
    @classmethod
    def _type_alone(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @field_validator("strata", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        """`--set strata.Rock.depth=2` gives a mapping."""
        if isinstance(value, Mapping) and all(isinstance(each, Mapping) for each in value.values()):
            return [{"name": name, **each} for name, each in value.items()]
        return value

    @field_validator("strata")
    @classmethod
    def _named_once(cls, strata: tuple[StratumSection, ...]) -> tuple[StratumSection, ...]:
        if len({each.name for each in strata}) < len(strata):
            raise ValueError("two strata have the same name")
        return strata


class JobFile(Methods):
    drawing: DrawingSection | None = None
    site: SiteSection = Field(default_factory=SiteSection)
    work: tuple[Work, ...] = ()

    @model_validator(mode="after")
    def _stockpile_is_drawn(self) -> Self:
        if self.spoil.to == "stockpile" and not self.spoil.area:
            raise ValueError("spoil goes to a stockpile, so spoil.area must name its layer")
        return self

    @classmethod
    def of(cls, values: Mapping[str, Any], settings: Mapping[str, Any] | None) -> Self:
        """A file's values with `--set` values over them. A key with nothing after it is not given."""
        changes, values = merge(settings), _filled(values)
        for key in Reading.model_fields.keys() & changes.keys():
            changes = merge(changes, {"drawing": {key: changes.pop(key)}})
        for section, key in SHORT_FORMS.items():
            if isinstance(values.get(section), str):
                values[section] = {key: values[section]}
        if isinstance(changes.get("ground"), Mapping) and {"level", "layer"} & (
            changes["ground"].keys() | (values.get("ground", ()) if "file" in changes["ground"] else set())
        ):
            values.pop("ground", None)
        if isinstance(changes.get("strata"), Mapping):
            listed = cls.read({"strata": values.get("strata", ())}).strata
            values["strata"] = {each.name: each.model_dump(exclude_none=True) for each in listed}
        work = _work(values.pop("work", []), changes.pop("work", {}))
        return cls.read(values, changes).model_copy(update={"work": work})


def _work(items: Any, changes: Any) -> tuple[Work, ...]:
    """`changes` is another list, or changes to items by name or by their place from 0."""
    if not isinstance(changes, Mapping):
        items, changes = changes, {}
    if not (isinstance(items, list) and items and all(isinstance(item, Mapping) for item in items)):
        raise InputError("work must be a list of items, such as `- {name: Pit, pit: LAYER, depth: 1.0}`")
    keys = [(str(item.get("name", index)), str(index)) for index, item in enumerate(items)]
    for key, change in changes.items():
        if not (isinstance(change, Mapping) and any(key in names for names in keys)):
            raise InputError(f"work.{key}: name an item and its key, such as work.{keys[0][0]}.depth")
    work = []
    for number, (item, names) in enumerate(zip(items, keys, strict=True), 1):
        try:
            work.append(Work.read(_filled(item), *map(changes.get, names)))
        except InputError as error:
            label = repr(item["name"]) if "name" in item else f"item {number}"
            raise InputError(f"work {label:.60}: {error}") from None
    return tuple(work)


def _filled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _filled(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if value is not None
    }
