"""A job's cut, fill, topsoil, export and loads, from its geometry."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from spadework.earthworks.model.finding import Finding, has_error
from spadework.earthworks.model.job import UNMODELLED, Job
from spadework.earthworks.model.progress import Progress
from spadework.earthworks.model.soil import Soil, Stratum
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.design_check import design_findings, floor_points
from spadework.earthworks.planning.volumes import Volumes, volumes
from spadework.utils.errors import InputError

MEASURES = (
    "Cut, topsoil and export are bank measure, and fill is compacted. Export is the spare soil, whether "
    "it is hauled away or heaped on site; a negative export is an import. "
    "Topsoil is stripped first and kept on site: it is in no other figure."
)
_NOISE = 1e-4  # an export under this share of the cut is within the error of measuring, and is none


class Measured(NamedTuple):
    """The figures of the features of one name, or of the whole job."""

    name: str
    cut_m3: float
    fill_m3: float
    topsoil_m3: float
    export_m3: float
    export_t: float
    export_loose_m3: float
    loads: int
    area_m2: float
    max_depth_m: float


class StratumCut(NamedTuple):
    """The part of the cut that lies in one stratum."""

    name: str
    cut_m3: float
    cut_t: float
    features: dict[str, float]
    """Its bank m³ in the features of each name."""


@dataclass(frozen=True)
class Quantities:
    """The total's figures, such as `cut_m3`, are attributes too."""

    total: Measured
    features: tuple[Measured, ...]
    findings: tuple[Finding, ...]
    """Errors first."""
    defaults: tuple[str, ...]
    balance_level: float | None
    """The level that was found for `level: balance`."""
    design: Design = field(repr=False)
    strata: tuple[StratumCut, ...] = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.total, name) if name in Measured._fields else object.__getattribute__(self, name)

    @property
    def progress(self) -> Progress | None:
        """With an as-dug survey: what is done, left and over-dug. The other figures are of what is left."""
        return self.design.job.progress

    @property
    def ok(self) -> bool:
        """No finding makes a figure wrong. An unsafe face is measured as rightly as a safe one."""
        return not has_error(finding for finding in self.findings if finding.rule != "faces")

    @property
    def headline(self) -> str:
        if not self.ok:
            return "Do not rely on these figures: see the findings"
        left = ": what is left after the as-dug survey" * bool(self.progress)
        return f"Measured{left}" + ", but the design fails the rule on faces" * has_error(self.findings)

    def summary(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "verdict": self.headline,
            **{key: value for key, value in self.total._asdict().items() if key != "name"},
            "balance_level": self.balance_level,
            "features": [each._asdict() for each in self.features],
            "strata": [each._asdict() for each in self.strata],
            "progress": self.progress and self.progress.summary(),
            "findings": [finding.model_dump(mode="json") for finding in self.findings],
            "defaults": list(self.defaults),
            "notes": [MEASURES, UNMODELLED],
        }


def quantities(job: Job) -> Quantities:
    design = Design(balanced(job))
    found = (new.level for old, new in zip(job.features, design.job.features, strict=True) if old.balance)
    level = next(found, None)
    whole = Design(design.job.as_designed()) if design.job.progress else design
    return quantities_of(design, design_findings(whole), level and level[0])


def quantities_of(design: Design, findings: list[Finding], balance_level: float | None = None) -> Quantities:
    """`findings` join those that the job has from its files."""
    job, found = design.job, volumes(design)
    truck, defaults = job.lorries, job.defaults
    if job.trucks is None and not any(line.startswith("Trucks") for line in defaults):
        defaults += (
            f"A load is {truck.payload:g} t or {truck.body:g} loose m³ (trucks.payload, trucks.body)",
        )
    names = np.array([feature.name for feature in job.features], object)
    soils = [job.soil, *(each.soil for each in job.strata)]

    def measured(name: str, rows: np.ndarray | slice) -> Measured:
        cut, fill, area, deepest, topsoil, strata = part = Volumes(*(each[rows] for each in found))
        export = _export(part, job.soil)
        export = export if abs(export) > _NOISE * cut.sum() else 0.0
        # The job's own soil is kept for fill before any stratum is.
        hard = strata.sum(0) * np.clip(export / (strata.sum() or 1), 0, 1)
        bank = np.array([export - hard.sum(), *hard])
        tonnes, loose, trips = bank @ [(s.density, 1 + s.swell, 1 / truck.load(s)) for s in soils]
        sizes = cut.sum(), fill.sum(), topsoil.sum(), export, tonnes, loose, area.sum(), deepest.max()
        figures: list[Any] = [round(float(each), 6) for each in sizes]
        return Measured._make([name, *figures[:6], math.ceil(abs(trips) - 1e-4), *figures[6:]])

    def in_stratum(stratum: Stratum, cut: np.ndarray) -> StratumCut:
        each = {name: round(float(cut[names == name].sum()), 6) for name in dict.fromkeys(names)}
        whole = float(cut.sum())
        return StratumCut(stratum.name, round(whole, 6), round(whole * stratum.soil.density, 6), each)

    total = measured("Total", slice(None))
    machine = max(job.plant.excavators, key=lambda each: each.depth, default=None)
    if machine and total.max_depth_m > machine.depth:
        message = (
            f"{names[found.deepest.argmax()]} needs {total.max_depth_m:.3g} m, and the {machine.name} "
            f"machine digs {machine.depth:g} m from the top; it takes a larger one, or benches"
        )
        place = job.features[found.deepest.argmax()].floor.point_on_surface().coords[0]
        too_deep = Finding(
            rule="reach", severity="warning", message=message, place=place, value=total.max_depth_m, unit="m"
        )
        findings = [*findings, too_deep]
    return Quantities(
        total,
        tuple(measured(name, names == name) for name in dict.fromkeys(names)),
        tuple(sorted([*job.findings, *findings], key=lambda finding: finding.severity != "error")),
        defaults,
        balance_level,
        design,
        tuple(map(in_stratum, job.strata, found.strata.T)),
    )


def balanced(job: Job) -> Job:
    """The job as it is measured and planned: with its levels found, and from any as-dug survey onwards."""
    if job.as_dug is None:
        return _levelled(job)
    from spadework.earthworks.planning.progress import remaining

    return remaining(_levelled(job))


def _levelled(job: Job) -> Job:
    """The job with one level, for all that say `level: balance`, at which the whole job exports nothing."""
    free = [feature for feature in job.features if feature.balance]
    if not free:
        return job
    from scipy.optimize import brentq

    def levelled(level: float) -> Job:
        change = {"level": (level, level), "balance": False}
        features = tuple(each.model_copy(update=change) if each.balance else each for each in job.features)
        return job.model_copy(update={"features": features})

    @cache
    def export(level: float) -> float:
        return _export(volumes(Design(levelled(level))), job.soil)

    names = ", ".join(dict.fromkeys(feature.name for feature in free))
    ground = job.ground.levels(np.concatenate([floor_points(feature.floor) for feature in free]))
    if np.isnan(ground).all():
        raise InputError(f"{names} lies outside the survey, so no level can balance it")
    near = float(np.nanmean(ground))
    step = 1.2 * export(near) / sum(feature.floor.area for feature in free)
    step = math.copysign(min(max(abs(step), 0.01), 5), step)
    while export(near) * export(near + step) > 0:
        if abs(step) > 20:
            raise InputError(
                f"no level of {names} balances the job: at {near + step:.1f} m it still has "
                f"{abs(export(near + step)):,.0f} m³ {'too much' if step > 0 else 'too little'}; give a level"
            )
        near, step = near + step, 2 * step
    level = brentq(export, near, near + step, xtol=1e-5)
    note = f"A level of {level:.3f} m for {names} balances cut and fill"
    return levelled(level).model_copy(update={"defaults": (*job.defaults, note)})


def _export(found: Volumes, soil: Soil) -> float:
    return float(found.cut.sum() - found.fill.sum() / (1 - soil.shrink))
