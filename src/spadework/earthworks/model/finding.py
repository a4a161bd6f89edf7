"""What reading, measuring and checking a job have to tell the engineer."""

from collections.abc import Iterable
from typing import Literal

import shapely
from pydantic import Field

from spadework.earthworks.model.fields import Point
from spadework.utils.settings import Settings

Severity = Literal["error", "warning"]


class Finding(Settings):
    """An error could make a plan unsafe or a figure wrong, and fails the result. A warning does neither."""

    rule: str = Field(description="one of the check's rules, or `ground`, `drawing` or `hand dig`")
    severity: Severity
    message: str = Field(description="the cause, its size and what would help")
    place: Point | None = Field(None, description="in the job's grid")
    value: float | None = Field(None, description="the worst value, in `unit`")
    unit: str = ""
    operation: int | None = Field(None, description="an index into the plan's operations")


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def place_in(area: shapely.Geometry) -> Point:
    """Where a finding about an area is marked: within the largest part of it."""
    return max(shapely.get_parts(area), key=shapely.area).point_on_surface().coords[0]
