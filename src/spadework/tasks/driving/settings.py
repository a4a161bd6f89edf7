"""The settings of the driving task."""

import contextlib
import os
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator, model_validator

from spadework.tasks.driving.controller import Driver
from spadework.tasks.driving.sim.car import CARS, Car
from spadework.tasks.driving.sim.race import RaceSettings
from spadework.tasks.driving.sim.traffic import Traffic
from spadework.tasks.driving.tracks.files import pin
from spadework.utils.settings import Section, Settings

MAX_TRACKS = 4096


class Generator(Settings):
    count: int = Field(256, ge=1, le=MAX_TRACKS, description="training tracks")
    seed: int = Field(0, ge=0, lt=2**32, description="chooses the training tracks")


class Vehicle(Section):
    MAIN = "kind"
    kind: Literal["racer", "saloon"] = Field("racer", description="like TORCS's car1-trb1, or CommonRoad's 2")
    grip: float | None = Field(None, ge=0.1, le=5, description="the tyres' friction; default the kind's")
    power: float | None = Field(None, ge=1, le=5000, description="kW; default the kind's")
    spread: float = Field(0, ge=0, le=0.5, description="each episode draws both within this share")

    def build(self) -> Car:
        car = CARS[self.kind]
        slippery = min(1, (self.grip or car.grip) / car.grip)
        return car._replace(
            grip=self.grip or car.grip,
            power=1000 * self.power if self.power else car.power,
            traction=slippery * car.traction,
            braking=slippery * car.braking,
        )

    @property
    def lock_ratio(self) -> float:
        return CARS["racer"].lock / CARS[self.kind].lock


class DrivingSettings(RaceSettings):
    track: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        max_length=MAX_TRACKS,
        description="CSV or XML files, or a folder; default generated",
    )
    generator: Generator = Field(default_factory=Generator)
    car: Vehicle = Field(default_factory=Vehicle)
    traffic: Traffic = Field(default_factory=Traffic)
    start: Literal["anywhere", "line"] = Field("anywhere", description="where a lap begins and ends")
    rolling_starts: float = Field(
        0.5, ge=0, le=1, description="the share of training episodes begun at speed"
    )
    driver: Driver = Field(default_factory=Driver)

    @model_validator(mode="before")
    @classmethod
    def _see_traffic(cls, values: Any) -> Any:
        """Traffic brings the opponent sensors with it, unless a layout was chosen."""
        if isinstance(values, dict) and "observation" not in values:
            with contextlib.suppress(ValidationError):  # which the field then reports
                if Traffic.model_validate(values.get("traffic", 0)).count:
                    return {**values, "observation": 60}
        return values

    @field_validator("track", mode="before")
    @classmethod
    def _pinned(cls, value: Any) -> Any:
        if value is None or value == "generated":
            return None
        names = value if isinstance(value, list | tuple) else [value]
        if not all(isinstance(name, str | os.PathLike) and str(name) for name in names):
            raise ValueError("must be a file, a folder, a list of them, or `generated`")
        return [pinned for name in names for pinned in pin(name)]
