"""Bulk plans are audited here from the replay's arrays alone, apart from both the planner and the check."""

import itertools
import math
import re

import numpy as np
import pytest
import shapely
from support import shared

from spadework import earthworks
from spadework.earthworks.generator import (
    FLEET,
    SOIL,
    awkward_bulk,
    generate,
    job,
    pit,
    placed,
    platform,
    road,
    survey,
    trench,
)
from spadework.earthworks.model.job import Plant
from spadework.earthworks.planning.haul import transport
from spadework.earthworks.planning.planner import JobPlannerSettings, plan_job
from spadework.earthworks.planning.planner.bulk.crew import Crew
from spadework.earthworks.planning.quantities import quantities
from spadework.earthworks.planning.raster import Cells

QUICK = JobPlannerSettings(effort=0.1)
HAULED = {"spoil_to": "truck", "trucks": FLEET}
SLOPE = survey((60, 50), lambda x, y: 100 + x / 20)
FLOOR = shapely.box(20, 18, 40, 33)


def on_the_slope(level, *more, **changes):
    """A 20 x 15 m pad with vertical sides, which meets the ground at x = 20 (level - 100)."""
    return job(
        [platform("Pad", FLOOR, level, 0, 0), *more], (60, 50), (30, 0), ground=SLOPE, **HAULED | changes
    )


def pair(made):
    return made.model_copy(update={"plant": Plant(excavators=made.plant.excavators * 2)})


def errors(plan):
    return [finding.message for finding in plan.verdict.findings if finding.severity == "error"]


def audit(plan):
    """Soil is conserved; machines stand on even ground back from drops, reach their work and keep apart; and
    neither they nor their trucks cross a step or climb too steeply."""
    soil, steps = plan.job.soil, earthworks.replay(plan)
    first = before = next(steps)
    points = first.origin + (np.moveaxis(np.indices(first.ground.shape)[::-1], 0, -1) + 0.5) * first.cell
    lowest = first.ground.copy()

    def rise(step, path, over):
        line = shapely.LineString(path)
        along = shapely.line_interpolate_point(line, np.arange(0, line.length, 0.5))
        cols, rows = ((shapely.get_coordinates(along) - step.origin) // step.cell).astype(int).T
        at = rows.clip(0, len(points) - 1), cols.clip(0, points.shape[1] - 1)
        assert step.spoil[at].max(initial=0) < 0.01
        return np.abs(step.ground[at][2 * over :] - step.ground[at][: -2 * over]).max(initial=0) / over

    for step in steps:
        operation, lowest = step.operation, np.minimum(lowest, step.ground)
        machine = plan.job.plant.excavators[operation["machine"]]
        cut, filled = (first.ground - lowest).sum(), (step.ground - lowest).sum()
        in_heaps = step.spoil.sum() / (1 + soil.swell)
        assert (cut - filled / (1 - soil.shrink) - in_heaps) * step.cell**2 == pytest.approx(
            step.exported_m3, abs=0.3
        )
        if operation["kind"] == "drive":
            assert rise(step, operation["path"], 3) <= 0.31 and rise(step, operation["path"], 1) <= 0.6
        else:
            turn, offsets = np.radians(operation["bearing"]), points - operation["position"]
            ahead, aside = np.moveaxis(
                offsets @ [[np.sin(turn), np.cos(turn)], [np.cos(turn), -np.sin(turn)]], -1, 0
            )
            away = np.hypot(
                (abs(ahead) - machine.length / 2).clip(0), (abs(aside) - machine.width / 2).clip(0)
            )
            basis = np.stack([np.ones_like(ahead), ahead, aside], axis=-1)
            plane = np.linalg.lstsq(basis[away == 0], step.ground[away == 0])[0]
            below, worked = plane[0] - step.ground, step.ground != before.ground
            assert math.hypot(*plane[1:]) <= 0.15 and (basis @ plane - step.ground)[away < 0.5].max() <= 0.3
            assert away[worked].min() >= 0.5 and (away >= below)[below > 1.25].all()
            reach = np.hypot(np.hypot(ahead, aside) / machine.reach, below.clip(0) / machine.depth)
            assert reach[worked].max() <= 1
            if call := operation.get("truck"):
                assert call["path"][0] == pytest.approx(plan.job.site.gate, abs=1e-3)
                assert rise(step, call["path"], 5) <= 0.15 and rise(step, call["path"], 1) <= 0.45
        before = step
    for one, other in itertools.combinations([each for each in plan.operations if "position" in each], 2):
        if one["machine"] != other["machine"] and max(one["start_s"], other["start_s"]) < min(
            one["end_s"], other["end_s"]
        ):
            reaches = (plan.job.plant.excavators[each["machine"]].reach for each in (one, other))
            assert math.dist(one["position"], other["position"]) >= sum(reaches)
    return before


def finished(plan):
    truth, figures = quantities(plan.job), plan.metrics
    assert errors(plan) == []
    for figure, true in (
        ("dug_m3", truth.cut_m3),
        ("fill_m3", truth.fill_m3),
        ("topsoil_m3", truth.topsoil_m3),
    ):
        assert figures[figure] == pytest.approx(true, rel=0.005, abs=0.3)
    return figures


def test_the_cut_of_a_pad_makes_its_fill_and_the_rest_leaves():
    figures = finished(plan := plan_job(on_the_slope(101.4), QUICK))
    # 12 x 0.6 / 2 x 15 of cut, and 8 x 0.4 / 2 x 15 of fill
    assert (figures["dug_m3"], figures["fill_m3"]) == pytest.approx((54, 24), abs=0.3)
    assert figures["export_m3"] == pytest.approx(54 - 24 / 0.9, abs=0.4) and figures["import_m3"] < 1.5
    assert audit(plan).spoil.max() < 1e-3


def test_topsoil_comes_off_first_and_stays_and_a_shortfall_is_brought_in():
    plan = plan_job(on_the_slope(101.4, soil=SOIL.model_copy(update={"topsoil": 0.15})), QUICK)
    stages = [each["stage"] for each in plan.operations if "stage" in each]
    assert finished(plan)["export_m3"] == pytest.approx(30.375 - 45.375 / 0.9, abs=0.4)
    assert stages == sorted(stages, reverse=True)
    last = audit(plan)
    assert last.spoil.sum() * last.cell**2 == pytest.approx(45 * 1.25, rel=0.01)


def test_the_topsoil_over_a_trench_is_kept_when_the_rest_is_hauled_away():
    drain = trench("Drain", [(15, 20), (35, 20)], 1.0, 1.0)
    plan = plan_job(
        job([drain], (50, 40), (5, 0), soil=SOIL.model_copy(update={"topsoil": 0.2}), **HAULED), QUICK
    )
    assert finished(plan)["export_m3"] == pytest.approx(16, abs=0.1)
    assert sum(heap.bank_m3 for heap in plan.verdict.heaps) == pytest.approx(4, abs=0.1)


def test_the_least_haul_is_that_of_the_worked_numbers():
    """Two 16 m³ pits lie 20 m either side of a fill that needs one; the gate is 30 m past the first."""
    squares = [shapely.box(x - 2, 18, x + 2, 22) for x in (30, 50, 70)]
    features = [
        pit("Near", squares[0], 1),
        platform("Fill", squares[1], 0.9, 0, 0),
        pit("Far", squares[2], 1),
    ]
    assert transport(Cells(job(features, (90, 40), (0, 20), **HAULED), 0.2)).m3m == pytest.approx(
        16 * (20 + 30), rel=0.03
    )


def test_a_slope_too_steep_to_stand_on_is_cut_from_the_bench_that_it_makes():
    finished(plan := plan_job(generate("hillside", 1), QUICK))
    audit(plan)


@pytest.mark.long
def test_trenches_are_dug_through_a_pad_once_it_is_formed():
    plan = plan_job(on_the_slope(101.4, trench("Drain", [(22, 25), (38, 25)], 0.6, 0.8)), QUICK)
    assert errors(plan) == [] and plan.metrics["export_m3"] == pytest.approx(
        quantities(plan.job).export_m3, abs=0.4
    )
    features = [each["feature"] for each in plan.operations if "feature" in each and "stage" not in each]
    assert set(features) == {"Drain"} and "stage" not in plan.operations[-2]


@pytest.mark.long
def test_a_pit_deeper_than_the_machine_is_dug_in_benches_from_its_ramp():
    """Its last hump lies at the ramp's foot, where the best places to dig it from block the trucks."""
    figures = finished(plan := plan_job(generate("deep", 2**31 + 5), QUICK))
    benches = sorted({each["bench"] for each in plan.operations if "bench" in each})
    assert np.diff([0, *benches]).max() <= 1.25 and figures["hours"] <= 1.2 * figures["bound_hours"]


def deep_pit(ramp=None, size=(70, 100)):
    features = [pit("Pit", shapely.box(25, 65, 45, 85), 4.5, sides=1)]
    features += [trench("Ramp", ramp[0], ramp[1], (0, 4.5), sides=1)] if ramp else []
    return job(features, size, (35, 0), **HAULED)


@pytest.mark.long
def test_the_ramp_that_is_proposed_for_a_deep_pit_lets_it_be_dug():
    (message, *_) = errors(plan_job(deep_pit(), QUICK))
    x0, y0, x1, y1 = map(float, re.search(r"from \((.*), (.*)\) down to \((.*), (.*?)\)", message).groups())
    assert "too deep" in message and math.dist((x0, y0), (x1, y1)) == pytest.approx(45, abs=0.2)
    finished(plan := plan_job(deep_pit(([(x0, y0), (x1, y1)], 6)), QUICK))
    audit(plan)


@pytest.mark.long
@pytest.mark.parametrize(
    ("ramp", "words"),
    [
        (([(35, 45), (35, 65)], 6), "the ramp 'Ramp' at (35.0, 55.0) falls at 22%"),
        (([(35, 20), (35, 65)], 2), "is 2.0 m wide; make it 6 m"),
    ],
)
def test_a_ramp_that_will_not_do_gets_its_cause_and_place(ramp, words):
    assert any(words in message for message in errors(plan_job(deep_pit(ramp), QUICK)))


@pytest.mark.long
def test_a_road_is_pioneered_across_streams():
    figures = finished(plan := plan_job(generate("road", 1), QUICK))
    assert figures["haul_m3m"] <= 1.1 * figures["haul_bound_m3m"]
    audit(plan)


@pytest.mark.slow
def test_a_long_road_is_dug_whole_with_no_heap_above_a_gentle_cut():
    finished(plan_job(placed(road(np.random.default_rng(7), 3000.0), 33, (4e5, 5e6)), QUICK))


def test_a_machine_gets_back_to_its_heap_when_the_search_for_a_way_gives_up(monkeypatch):
    """On a long road, the way round a heap can be hundreds of metres."""
    way, detours = Crew.way, []

    def short_sighted(crew, digger, node, however_far=False):
        with monkeypatch.context() as patch:
            if however_far and node != digger.node:
                patch.setattr(digger.ways, "between", lambda *ends: detours.append(ends))
            return way(crew, digger, node, however_far)

    monkeypatch.setattr(Crew, "way", short_sighted)
    finished(plan_job(on_the_slope(101.4), QUICK))
    assert detours


@pytest.mark.long
def test_two_excavators_share_a_pad_and_keep_apart():
    made = job([platform("Pad", shapely.box(18, 18, 88, 48), -0.5)], (106, 66), (53, 0), "14t", **HAULED)
    one, two = plan_job(made, QUICK), plan_job(pair(made), QUICK)
    assert finished(one)["hours"] / finished(two)["hours"] >= 1.7
    audit(two)


def test_an_excavator_that_has_no_room_is_named_and_not_priced():
    plan = plan_job(
        pair(job([pit("Tank", shapely.box(9, 12, 13, 16), 0.5)], (22, 22), (11, 0), **HAULED)), QUICK
    )
    (finding,) = plan.verdict.findings
    assert plan.verdict.ok and len(plan.job.plant.excavators) == 1
    assert finding.rule == "fleets" and "14.9 m apart" in finding.message and finding.place


def test_a_lorry_bay_that_dumpers_cannot_get_to_is_named():
    site = {
        "bay": shapely.box(50, 40, 53, 49),
        "obstacles": [shapely.box(44, 36, 60, 37), shapely.box(44, 36, 45, 50)],
    }
    (message,) = errors(plan_job(on_the_slope(100.9, site=site), QUICK))
    assert "on to the bay at (51.5, 44.5)" in message


def test_raising_from_progress_cancels():
    shares = []

    def progress(share):
        shares.append(share)
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        plan_job(on_the_slope(101.4), progress=progress)
    assert len(shares) > 2 and shares == sorted(shares)


@pytest.mark.parametrize("seed", [7, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 40))])
def test_no_plan_breaks_a_rule_and_all_that_is_left_has_a_cause(seed):
    plan = plan_job(awkward_bulk(seed), QUICK)
    assert {f.rule for f in plan.verdict.findings if f.severity == "error"} <= {"finished", "faces"}
    assert "not planned" not in plan.left


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("pad-2", marks=pytest.mark.long),
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("pad-1", "pad-3", "deep-1", "deep-2", "deep-3")
        ),
    ],
)
def test_shared_jobs(name):
    plan = earthworks.plan(shared("earthworks", "jobs", "generated", name, "job.yaml"), trucks={"count": 20})
    figures = finished(plan)
    assert (
        figures["haul_m3m"] <= 1.1 * figures["haul_bound_m3m"]
        and figures["hours"] <= 1.2 * figures["bound_hours"]
    )


@pytest.mark.slow
def test_the_real_road():
    plan = earthworks.plan(
        shared("earthworks", "jobs", "worked", "road.yaml"), plant={"excavators": ["21t"] * 2}
    )
    assert {f.rule for f in plan.verdict.findings if f.severity == "error"} <= {"finished", "faces"}
    assert (plan.metrics["dug_m3"], plan.metrics["fill_m3"]) == pytest.approx((7810.3, 755.75), rel=0.005)
