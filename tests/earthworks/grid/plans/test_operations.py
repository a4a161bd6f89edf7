"""Plans on the grid as operations. The machine is on tile (24, 20), and faces east."""

import numpy as np
import pytest
from yards import TILE, drawing, yard

from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.planner import PlannerSettings, search
from spadework.earthworks.grid.plans.files import load_plan, save_plan
from spadework.earthworks.grid.plans.operations import as_job_plan
from spadework.earthworks.grid.plans.plan import make_plan
from spadework.earthworks.grid.sites.generate import generate
from spadework.earthworks.request import replay

UNIT = TILE**2  # m³ in a tile dug 1 m deep
AHEAD = [np.s_[24, 29:32]]
SOUTH, NORTH = [4, 4, 4], [5, 5, 5]  # a quarter turn of the cabin


def played(site, actions):
    return make_plan(site, Machine(), site.start, actions)


def loads(plan):
    return [(each["kind"], each.get("depth"), round(each["bank_m3"] / UNIT, 6)) for each in plan.operations]


def test_a_drive_a_dig_and_a_drive_by_hand():
    plan = played(yard([np.s_[24, 35:38]]), [0, 6, *SOUTH, 6, 1])
    there, dig, back = plan.operations
    to_file = as_job_plan(plan).job.frame.to_drawing
    np.testing.assert_allclose(to_file(there["path"]) / TILE, [(20.5, 24.5), (26.5, 24.5)])
    assert back["path"] == there["path"][::-1]
    assert tuple(to_file(dig["position"])) == plan.waypoints[0].position
    assert (dig["kind"], dig["bearing"], dig["depth"], dig["bank_m3"]) == ("dig", 90, 1, 3 * UNIT)
    assert [tip["bank_m3"] for tip in dig["tips"]] == [UNIT] * 3
    assert all(tip["at"][1] < dig["position"][1] for tip in dig["tips"])  # to the south
    assert 0 == there["start_s"] < there["end_s"] == dig["start_s"] < dig["end_s"]


def test_spoil_is_rehandled_and_a_last_load_stays_in_the_bucket():
    plan = played(yard(AHEAD), [6, *SOUTH, 6, 6, *SOUTH, 6, 6])
    assert loads(plan) == [("dig", 1, 3), ("rehandle", None, 3), ("rehandle", None, 3)]
    assert [len(each["tips"]) for each in plan.operations] == [3, 3, 0]


def test_the_sites_own_piles_are_dug_and_so_is_the_ground_under_them():
    site = yard(AHEAD, piles=[(np.s_[24, 29], 2), (np.s_[25, 30], 300)])
    plan = played(site, [6, *SOUTH, 6, *NORTH, 6, *NORTH, 6])
    assert loads(plan) == [("dig", 2, 2), ("dig", 300, 300), ("dig", 1, 2), ("dig", 3, 1)]


def test_work_left_keeps_its_cause():
    assert as_job_plan(played(yard(AHEAD), [])).left == {"budget spent": pytest.approx(3 * UNIT, abs=1e-3)}


@pytest.mark.parametrize(
    "frame",
    [
        {"units": "mm", "east": (1000, 0), "north": (0, 1000)},
        {"units": "degrees", "east": (1.8e-5, 1e-8), "north": (-2e-8, 0.9e-5)},
    ],
)
def test_positions_lead_back_to_the_drawing(frame):
    plan = played(yard(AHEAD, survey=drawing(depth=2, **frame)), [6, *SOUTH, 6])
    (dig,) = plan.operations
    position = as_job_plan(plan).job.frame.to_drawing(dig["position"])
    assert position == pytest.approx(plan.waypoints[0].position, rel=1e-12)
    assert dig["bank_m3"] == 6 * UNIT


@pytest.mark.parametrize(("family", "more"), [("foundations", {"dug": 0.4, "piles": 6}), ("relocation", {})])
def test_a_plan_leaves_the_same_ground_in_metres_and_conserves_soil(family, more):
    (site,) = generate(family, 1, seed=3, **more)
    (plan,) = search([site], Machine(), PlannerSettings(effort=0.05, max_pile=2))
    first, *_, last = replay(plan)
    dug = (first.ground - last.ground).sum() * last.cell**2
    assert dug > 10 * UNIT and last.exported_m3 == pytest.approx(0, abs=1e-3)
    assert last.spoil.sum() * last.cell**2 == pytest.approx(1.25 * dug)
    np.testing.assert_array_equal(first.ground[::-4, ::4], site.heights)
    np.testing.assert_array_equal(last.ground[::-4, ::4] < -0.99, plan.replay.heights < 0)


def test_a_plan_of_a_job_is_saved_and_loaded_as_format_2(tmp_path):
    plan = as_job_plan(played(yard(AHEAD), [6, *SOUTH, 6]))
    save_plan(plan, tmp_path / "plan.json")
    loaded = load_plan(tmp_path / "plan.json")
    assert (loaded.stated["format"], loaded.operations) == (2, plan.operations)
