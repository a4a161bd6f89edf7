"""A job's strata, and its as-dug survey."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from spadework.earthworks.model.finding import Finding, place_in
from spadework.earthworks.model.progress import AsDug
from spadework.earthworks.model.soil import SOILS, Stratum
from spadework.earthworks.model.surface import Level, Surface
from spadework.earthworks.readers.job.file import Methods, StratumSection
from spadework.earthworks.readers.job.methods import read_soil
from spadework.earthworks.readers.job.site import Files, surroundings
from spadework.utils.errors import InputError
from spadework.utils.files import naming

DATUM_GAP = 20.0  # metres above the ground from which a stratum's top is taken for another datum


def read_underground(
    methods: Methods, files: Files, ground: Surface, floors: Sequence[shapely.Geometry]
) -> dict[str, Any]:
    """The `strata` and `as_dug` of a `Job`."""
    strata = []
    for section in methods.strata:
        with naming(f"strata {section.name!r:.60}"):
            strata.append(_stratum(section, files, floors))
            _check_top(strata[-1], files, ground, floors)
    if strata:
        files.defaults.append("Faces, heaps and fill take the job's soil, whatever the stratum")
    return {"strata": tuple(strata), "as_dug": methods.as_dug and _as_dug(methods.as_dug, files, floors)}


def _stratum(section: StratumSection, files: Files, floors: Sequence[shapely.Geometry]) -> Stratum:
    kind = section.type or next((each for each in SOILS if each in section.name.lower()), None)
    if kind is None:
        raise InputError(f"give its `type`, one of {', '.join(SOILS)}")
    given = section.model_dump(include={"density", "swell", "bucket_fill"}, exclude_none=True)
    soil = read_soil(given | {"type": kind}, Path(), [])
    if len(given) < 3:
        files.defaults.append(
            f"{section.name} is {soil.type}: {soil.density:g} t/m³, swell {soil.swell:.0%}, "
            f"bucket fill {soil.bucket_fill:.0%}"
        )
    top = None if section.level is None else Level(level=section.level)
    return Stratum(
        top=files.surface(section.top, surroundings(floors)) if section.top else top,
        soil=soil,
        **section.model_dump(include={"name", "depth", "output", "price"}),
    )


def _check_top(stratum: Stratum, files: Files, ground: Surface, floors: Sequence[shapely.Geometry]) -> None:
    if stratum.top is None:
        return
    work = shapely.union_all(floors)
    covered = work if stratum.top.outline is None else work & stratum.top.outline
    if not covered.area:
        raise InputError("its top covers none of the work; check its columns, units and grid")
    inside = shapely.get_coordinates([covered, covered.point_on_surface()])
    above = stratum.top.levels(inside) - ground.levels(inside)
    if (gap := np.fmin.reduce(above)) > DATUM_GAP:
        raise InputError(f"its top is at least {gap:,.1f} m above the ground; check its datum and units")
    if (area := work.area - covered.area) > 1e-3 * work.area:
        place = place_in(work - covered)
        message = (
            f"the top of {stratum.name} leaves out {area:,.1f} m² of the floors, where none of it is counted"
        )
        files.findings.append(
            Finding(rule="ground", severity="warning", message=message, place=place, value=area, unit="m²")
        )


def _as_dug(given: Mapping[str, Any], files: Files, floors: Sequence[shapely.Geometry]) -> AsDug:
    source = dict(given)
    with naming("as_dug"):
        own = {key: source.pop(key) for key in ["tolerance"] if key in source}
        return AsDug.read(own, {"surface": files.surface(source, surroundings(floors))})
