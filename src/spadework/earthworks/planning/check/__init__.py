"""The check: replay a plan on the ground, and hold it to every rule after every operation.

It measures with Shapely and NumPy on the worked terrain, and shares no code with the planner's search.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from spadework.earthworks.model.finding import Finding
from spadework.earthworks.model.operation import Operation, setups_of
from spadework.earthworks.planning.check import driving, soil, standing
from spadework.earthworks.planning.check.scene import Scene
from spadework.earthworks.planning.check.verdict import Leftover, Verdict
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.design_check import design_findings
from spadework.earthworks.planning.haul import haul_of, transport
from spadework.earthworks.planning.programme import programme
from spadework.earthworks.planning.raster import TOLERANCE, Cells
from spadework.earthworks.planning.terrain import Change

__all__ = ["Leftover", "Verdict", "check"]

IN_LINE = 0.6  # metres from the tracks' axis within which a trench counts as dug in line


def check(
    cells: Cells,
    operations: Sequence[Operation],
    causes: Sequence[Leftover] = (),
    stated: Mapping[str, Any] | None = None,
) -> Verdict:
    """`causes` only name what is left. `stated` are a file's figures, which must be the replay's."""
    scene, job = Scene(cells), cells.job
    assert job.site.gate is not None
    places: list[Sequence[float]] = [job.site.gate] * len(job.plant.excavators)
    changes, trench = [], np.zeros(2)
    for scene.ledger.operation, operation in enumerate(operations):
        number, change = operation["machine"], Change()
        if operation["kind"] == "drive":
            driving.check_join(
                scene, "where a machine was and where its drive starts", operation["path"][0], places[number]
            )
            driving.check_path(scene, operation["path"], job.plant.excavators[number])
            places[number] = operation["path"][-1]
        else:
            driving.check_join(
                scene, "where a machine drove to and where it works", operation["position"], places[number]
            )
            change, in_line = _work(scene, operation)
            places[number], trench = operation["position"], trench + in_line
        changes.append(change._replace(window=None, worked=None))
    for machine, place in zip(job.plant.excavators, places, strict=True):
        driving.check_way_out(scene, machine, place)
    driving.check_fleet(scene, operations)

    left, hand_dig = soil.what_is_left(scene, causes)
    figures = _figures(scene, operations, changes) | {
        "left_m3": round(sum(each.bank_m3 for each in left), 3),
        "hand_dig_m3": round(sum(each.bank_m3 for each in hand_dig), 3),
        "in_line": round(float(trench[0] / trench[1]), 3) if trench[1] else None,
    }
    findings = [*job.findings, *design_findings(Design(job.as_designed())), *scene.ledger.findings()]
    findings += [
        *soil.leftover_findings(left, hand_dig),
        *_misstated(figures | {"complete": not left}, stated or {}),
    ]
    findings.sort(key=lambda finding: finding.severity != "error")
    passed = {
        "finished": f"the ground is within {TOLERANCE:g} m of the design"
        + ", hand dig aside" * bool(hand_dig),
        "faces": "no unshored face is too steep, and none crosses the boundary or an obstacle",
    }
    rules = scene.ledger.results(findings, passed)
    return Verdict(tuple(findings), rules, figures, tuple(left), tuple(hand_dig), soil.final_heaps(scene))


def _work(scene: Scene, operation: Operation) -> tuple[Change, np.ndarray]:
    """Do and check one operation. Also returns the trench soil that it dug in line, and in all."""
    machine = scene.job.plant.excavators[operation["machine"]]
    tracks = standing.Footprint(
        np.array(operation["position"]), operation["bearing"], machine.length, machine.width
    )
    if operation["kind"] != "dig" or "stage" in operation:  # these may take away what it stood too near
        standing.check_standing(scene, machine, tracks)
    change = scene.terrain.apply(operation)
    scene.note(operation, change)
    level = standing.check_standing(scene, machine, tracks)
    standing.check_reach(scene, machine, operation, change, level)
    soil.check_conserved(scene, operation, change)
    soil.check_spoil(scene, operation, change)
    if "truck" in operation:
        driving.check_truck(scene, operation, machine, tracks)
    if operation["kind"] == "fill":
        soil.check_fill(scene, change)
    if operation["kind"] != "dig" or change.window is None or change.worked is None:
        return change, np.zeros(2)
    soil.check_over_dig(scene, change)
    if "stage" in operation:
        return change, np.zeros(2)
    is_trench = np.array([feature.kind == "trench" for feature in scene.job.features] + [False])
    dug = (change.worked > 0) & is_trench[change.window.feature]
    aside = np.abs((change.window.points(dug) - tracks.centre) @ tracks.axes[1])
    return change, np.array([change.worked[dug][aside <= IN_LINE].sum(), change.worked[dug].sum()])


def _figures(scene: Scene, operations: Sequence[Operation], changes: Sequence[Change]) -> dict[str, Any]:
    job = scene.job

    def volume(kind: str, topsoil: bool = False) -> float:
        own = [o["kind"] == kind and (o.get("stage") == "topsoil") == topsoil for o in operations]
        return round(sum(change.bank_m3 for change in compress(changes, own)), 3)

    exported = round(scene.terrain.exported_m3, 3)
    imports = [
        change.bank_m3
        for change, o in zip(changes, operations, strict=True)
        if o["kind"] == "fill" and "truck" in o
    ]
    in_bulk = any(operation.get("stage") == "formation" for operation in operations)
    paths = [np.diff(operation["path"], axis=0) for operation in operations if operation["kind"] == "drive"]
    return {
        "dug_m3": volume("dig"),
        "fill_m3": round(volume("fill") * (1 - job.soil.shrink), 3),
        "topsoil_m3": volume("dig", topsoil=True),
        "import_m3": round(sum(imports), 3),
        "haul_m3m": round(sum(map(haul_of, operations))),
        "haul_bound_m3m": round(transport(scene.terrain.cells).m3m) if in_bulk else None,
        "rehandled_m3": volume("rehandle"),
        "export_m3": exported,
        "setups": len(setups_of(operations)),
        "digs": sum(operation["kind"] in ("dig", "rehandle") for operation in operations),
        "travel_m": round(sum(float(np.hypot(*legs.T).sum()) for legs in paths), 1),
        "highest_pile_m": round(max((change.height for change in changes), default=0.0), 2),
        **programme(job, operations).figures(),
    }


def _misstated(figures: dict[str, Any], stated: Mapping[str, Any]) -> Iterator[Finding]:
    for key, true in figures.items():
        given = stated.get(key, true)
        numbers = all(isinstance(each, int | float) and abs(each) < 1e300 for each in (given, true))
        if given != true and not (numbers and math.isclose(given, true, rel_tol=0.005, abs_tol=0.05)):
            message = f"the file gives {key} as {given!r:.40}, and the replay as {true}"
            yield Finding(rule="file", severity="error", message=message)
