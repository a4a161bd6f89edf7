"""Quantities from files: of a job, or of the change between two surveys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import shapely
from pydantic import Field

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.finding import Finding, place_in
from spadework.earthworks.model.job import Job, Title
from spadework.earthworks.model.machine import Truck
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.design_check import datum_findings
from spadework.earthworks.planning.quantities import Quantities, quantities, quantities_of
from spadework.earthworks.readers.ground import SurfaceSource, read_surface
from spadework.earthworks.readers.job import is_job, read_job
from spadework.earthworks.readers.job.methods import read_soil
from spadework.utils.errors import InputError
from spadework.utils.files import PathLike
from spadework.utils.settings import Settings, merge

_FOR_BOTH = "units", "height_units", "crs", "columns"


class TwoSurveys(Settings):
    before: SurfaceSource
    after: SurfaceSource
    soil: dict[str, Any] = Field({}, description="as in a job file")
    trucks: Truck | None = None
    title: Title | None = None


def measure(source: PathLike | Job, second: PathLike | None = None, /, **settings: Any) -> Quantities:
    """Of a job, a job file or a drawing; or, from one survey to a `second`.

    `settings` are those of `spadework quantities --set`. Raises `InputError`.
    """
    if isinstance(source, Job):
        if second is not None or settings:
            raise InputError("a job that has been read takes no second survey and no settings")
        return quantities(source)
    if second is not None:
        return _between(Path(source), Path(second), merge(settings))
    if not is_job(source):
        raise InputError(f"{source} is not a job file or a drawing; to compare surveys, give two of them")
    return quantities(read_job(source, settings))


def _between(first: Path, second: Path, values: Mapping[str, Any]) -> Quantities:
    """The later survey is measured as a design surface on the earlier one."""
    both = {key: value for key, value in values.items() if key in _FOR_BOTH}
    given = TwoSurveys.read(
        {"before": both | {"file": first}, "after": both | {"file": second}},
        {key: value for key, value in values.items() if key not in both},
    )
    before = read_surface(given.before)
    after = read_surface(given.after, frame=before.frame)
    outlines, frame = (before.surface.outline, after.surface.outline), before.frame
    overlap = shapely.intersection(*outlines).buffer(0)
    if not overlap.area:
        here, there = (frame.label(each.centroid.coords[0]) for each in outlines)
        raise InputError(
            f"the surveys do not overlap: {first.name} lies round {here} and {second.name} round {there}; "
            "check their columns, units and coordinate systems"
        )

    defaults, findings = [*before.defaults, *after.defaults], [*before.findings, *after.findings]
    for name, outline in zip((f"Before ({first.name})", f"After ({second.name})"), outlines, strict=True):
        if (area := outline.area - overlap.area) > 1e-4 * outline.area:
            message = (
                f"{name}: {area:,.2f} m², {area / outline.area:.1%} of it, lies outside the other survey and "
                "is not measured"
            )
            place = place_in(outline - overlap)
            findings.append(
                Finding(
                    rule="ground", severity="warning", message=message, place=place, value=area, unit="m²"
                )
            )
    soil = read_soil(given.soil, Path(), defaults)
    job = Job(
        title=given.title or Title(name=f"From {first.name} to {second.name}"),
        frame=frame,
        ground=before.surface,
        soil=soil,
        features=(Feature(name=second.name, kind="surface", floor=overlap, surface=after.surface),),
        trucks=given.trucks,
        defaults=tuple(defaults),
        findings=tuple(findings),
    )
    design = Design(job)
    return quantities_of(design, datum_findings(design))
