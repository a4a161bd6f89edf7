"""A plan in metres, written out by hand, for the tests of reports."""

import numpy as np
import shapely

from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.job import Job, Plant, Shape, SiteLayout, Title
from spadework.earthworks.model.machine import DUMPER, EXCAVATORS
from spadework.earthworks.model.operation import area_of
from spadework.earthworks.model.soil import SOILS, Soil
from spadework.earthworks.model.surface import Level
from spadework.earthworks.planning.plan import JobPlan

CORNER = np.array([500_000, 6_700_000])
DEFAULT = "the soil is earth"


def at(x, y):
    return (CORNER + np.array([x, y])).tolist()


def box(west, south, east, north):
    return shapely.box(*at(west, south), *at(east, north))


def trench_plan(digs=2, name="Drain", tip_y=14, hauled=False, size=(40, 28), site=None, **more):
    """An 8 x 0.6 x 1 m trench, from x = 14 to 22 along y = 10, in two digs of 2.4 m³, retreating west.

    With one dig it is partial. With `tip_y=11` its spoil is too near the trench, and it fails.
    """
    gate, place, operations = at(3, 10), at(3, 10), []
    for index, x in enumerate((15.5, 11.5)[:digs]):
        area = area_of(box(x + 2.5, 9.7, x + 6.5, 10.3))
        dig = {"kind": "dig", "position": at(x, 10), "bearing": 90, "bank_m3": 2.4, "area": area}
        if hauled:
            dig["truck"] = {"path": [gate, at(3, 15), at(x, 15)]}
        else:
            dig["tips"] = [{"at": at(x + 4, tip_y), "bank_m3": 2.4}]
        operations += [{"kind": "drive", "path": [place, at(x, 10)]}, dig | {"feature": name}]
        place = operations[2 * index + 1]["position"]
    operations += [{"kind": "drive", "path": [place, gate]}] * bool(digs)
    shapes = {"obstacles": [Shape(name=name, geometry=box(32, 20, 38, 26))]} | (site or {})
    job = Job(
        title=Title(name=name),
        ground=more.pop("ground", Level()),
        soil=Soil(**SOILS["earth"]),
        site=SiteLayout(boundary=box(0, 0, *size), gate=gate, **shapes),
        features=[Feature(name=name, kind="trench", floor=box(14, 9.7, 22, 10.3), depth=(1, 1))],
        plant=Plant(excavators=[EXCAVATORS["8t"]]),
        defaults=[DEFAULT],
        **({"spoil_to": "truck", "trucks": DUMPER} if hauled else {}) | more,
    )
    times = [{"machine": 0, "start_s": 900 * i, "end_s": 900 * (i + 1)} for i in range(len(operations))]
    return JobPlan(job=job, cell=0.1, operations=[a | b for a, b in zip(operations, times, strict=True)])
