"""A job with all its files read: the ground, the work, the site and the plant."""

from functools import cached_property
from typing import Literal

import shapely
from pydantic import Field

from spadework.earthworks.model.clearances import Clearances
from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.fields import Geometry, Point
from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.frame import Frame
from spadework.earthworks.model.machine import DUMPER, Excavator, Truck
from spadework.earthworks.model.progress import AsDug, Ground, Patched, Progress
from spadework.earthworks.model.rates import Rates
from spadework.earthworks.model.soil import Soil, Stratum
from spadework.earthworks.model.surface import Surface
from spadework.utils.settings import Settings

UNMODELLED = (
    "Groundwater, soil strength and the design of shoring are not modelled. Only what is in the drawing is "
    "known: locate all services before digging."
)


class Title(Settings):
    name: str = Field("", max_length=2000, coerce_numbers_to_str=True)
    ref: str = Field("", max_length=200, coerce_numbers_to_str=True)
    rev: str = Field("", max_length=200, coerce_numbers_to_str=True)

    @property
    def heading(self) -> str:
        """Such as `Plot 4, J-102, rev. B`."""
        return ", ".join(filter(None, (self.name, self.ref, self.rev and f"rev. {self.rev}")))


class Shape(Settings):
    """An area, a line or a point."""

    name: str = Field("", max_length=2000)
    geometry: Geometry


class SiteLayout(Settings):
    boundary: Geometry | None = Field(None, description="without one, the planner sets out its own")
    obstacles: tuple[Shape, ...] = ()
    no_spoil: tuple[Shape, ...] = ()
    utilities: tuple[Shape, ...] = ()
    gate: Point | None = Field(None, description="where machines come in; without one, the planner chooses")
    stockpile: Geometry | None = None
    bay: Geometry | None = Field(None, description="where lorries wait while dumpers serve them")

    def near(
        self, kind: Literal["obstacles", "no_spoil", "utilities"], area: Geometry, within: float
    ) -> list[Shape]:
        """The shapes of one kind within this distance of `area`, found without looking at the rest."""
        shapes = getattr(self, kind)
        return [shapes[i] for i in sorted(self._trees[kind].query(area, "dwithin", within))]

    @cached_property
    def _trees(self) -> dict[str, shapely.STRtree]:
        kinds = "obstacles", "no_spoil", "utilities"
        return {kind: shapely.STRtree([shape.geometry for shape in getattr(self, kind)]) for kind in kinds}


class Plant(Settings):
    excavators: tuple[Excavator, ...] = Field((), description="without one, the planner chooses a class")
    output: float | None = Field(
        None, gt=0, description="measured bank m³ an hour, in place of bucket cycles"
    )
    spreading: float | None = Field(None, gt=0, description="the same for spreading fill")
    set_up_seconds: float | None = Field(None, ge=0, description="measured; `output` then leaves them out")
    efficiency: float = Field(0.75, gt=0, le=1, description="the share of each hour spent working")
    day_hours: float = Field(8.0, gt=0, le=24, description="working hours in a day")


class Job(Settings):
    title: Title = Field(default_factory=Title)
    frame: Frame = Field(default_factory=Frame)
    ground: Ground
    soil: Soil
    strata: tuple[Stratum, ...] = Field((), description="under the soil")
    site: SiteLayout = Field(default_factory=SiteLayout)
    features: tuple[Feature, ...] = Field(min_length=1)
    plant: Plant = Field(default_factory=Plant)
    spoil_to: Literal["truck", "beside", "stockpile"] = "beside"
    trucks: Truck | None = None
    dumpers: Truck | None = None
    rates: Rates | None = None
    clearances: Clearances = Field(default_factory=Clearances)
    as_dug: AsDug | None = Field(None, description="until it has been made into `ground` and `progress`")
    progress: Progress | None = None
    defaults: tuple[str, ...] = Field((), description="each value that the user did not give, in words")
    findings: tuple[Finding, ...] = Field((), description="from reading the files")

    @property
    def original_ground(self) -> Surface:
        """As it was before the work began. Depths and batters are measured from it."""
        return self.ground.base if isinstance(self.ground, Patched) else self.ground

    def as_designed(self) -> "Job":
        """The job before any of it was dug."""
        return self.model_copy(update={"ground": self.original_ground, "as_dug": None, "progress": None})

    @property
    def lorries(self) -> Truck:
        """The fleet that takes soil off the site, and brings it in."""
        return self.trucks or Truck()

    @property
    def haulers(self) -> Truck:
        """The fleet that carries soil within the site: the dumpers, or for want of them the trucks."""
        if self.dumpers or (self.site.bay is not None and self.spoil_to != "stockpile"):
            return self.dumpers or DUMPER
        return self.trucks or (Truck() if self.spoil_to == "truck" else DUMPER)

    @property
    def vehicles(self) -> list[Excavator | Truck]:
        """The excavators, and the truck that serves them in bulk work."""
        return [*self.plant.excavators, self.carrier or DUMPER]

    @property
    def carrier(self) -> Truck | None:
        """The widest vehicle that comes to the excavator, unless the spoil is cast beside the dig."""
        if self.spoil_to == "beside":
            return None
        direct = self.spoil_to == "truck" and self.site.bay is None
        return max([*[self.lorries] * direct, self.haulers], key=lambda fleet: fleet.width)
