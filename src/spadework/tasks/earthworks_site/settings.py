"""The settings of `earthworks-site`."""

from typing import Annotated

from pydantic import Field, field_validator

from spadework.earthworks.generator import EVERY_FAMILY
from spadework.utils.settings import Commas, Settings, unknown

FROM_TOP = "house", "drain", "basement", "pond"


class SiteSettings(Settings):
    families: Annotated[tuple[str, ...], Commas] = Field(
        FROM_TOP, min_length=1, description=", ".join(EVERY_FAMILY)
    )
    jobs: str | None = Field(
        None, min_length=1, description="a job file or a folder of them, in place of families"
    )
    set_up_seconds: float | None = Field(
        None, ge=0, le=86_400, description="measured, such as an autonomous machine's 278; or each job's own"
    )
    output: float | None = Field(
        None, gt=0, le=10_000, description="measured bank m³ an hour; or each job's own"
    )
    checked: bool = Field(
        False, description="train as evaluations play: serve each set-up, and check the plan"
    )
    repeats: int = Field(500, ge=1, description="episodes that an environment plays on one job")

    @field_validator("families")
    @classmethod
    def _known(cls, families: tuple[str, ...]) -> tuple[str, ...]:
        for family in families:
            if family not in EVERY_FAMILY:
                raise unknown("family", family, EVERY_FAMILY)
        return families
