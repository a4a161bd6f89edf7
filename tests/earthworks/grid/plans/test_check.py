"""Plans made by hand that each break one rule. The machine is 6.08 x 3.5 m, centred on tile (24, 20)."""

import json

import numpy as np
import pytest
import shapely.affinity
from yards import TILE, survey, yard

from spadework.earthworks.grid.geometry import geometry
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.plans.check import check_file, first_fault
from spadework.earthworks.grid.plans.document import Limits
from spadework.earthworks.grid.plans.outlines import sweep
from spadework.earthworks.grid.plans.plan import make_plan

AHEAD = [np.s_[24, 31]]
DIG_AND_DUMP = [6, 4, 4, 4, 6]  # the soil of one tile lands on (31, 16)


def fault(site, actions, limits=None, kind="tracked"):
    found = first_fault(make_plan(site, Machine(kind=kind), site.start, actions, limits))
    return found and (found.step, found.rule)


@pytest.mark.parametrize(
    ("layout", "actions", "step", "rule", "relaxed"),
    [
        # The side is 1.75 m from the centre, and row 21 ends 2.5 tiles = 1.72 m from it.
        ({"walls": [np.s_[21, 23]]}, [0], 0, "track_to_structure", None),
        # Row 20 is 0.66 m from the side, and a turning corner reaches 3.51 m from the centre.
        ({"walls": [np.s_[20, 18:23]]}, [0, 1, 2], 2, "track_to_structure", None),
        ({"piles": [(np.s_[20, 26], -1)]}, [0], 0, "track_to_pit", {"track_to_pit": 0.6}),
        ({"piles": [(np.s_[21, 23], 1)]}, [0], 0, "outline", None),
        ({"walls": [np.s_[20, 20]]}, [4], 0, "tail_swing", {"tail_swing": 2.4}),
        ({"piles": [(np.s_[20, 20], 1)]}, [4], 0, "tail_swing", {"tail_swing": 2.4}),
        ({"walls": [np.s_[24, 29]]}, DIG_AND_DUMP, 0, "arm", None),
        ({"walls": [np.s_[33, 16]]}, DIG_AND_DUMP, 4, "spoil_to_structure", {"spoil_to_structure": 0.6}),
    ],
)
def test_each_clearance(layout, actions, step, rule, relaxed):
    assert fault(yard(AHEAD, **layout), actions) is None
    assert fault(yard(AHEAD, **layout, survey=survey()), actions) == (step, rule)
    if relaxed:
        assert fault(yard(AHEAD, **layout, survey=survey(**relaxed)), actions) is None


def test_spoil_keeps_back_from_a_pit_whichever_comes_first():
    site = yard([np.s_[24, 33]], piles=[(np.s_[24, 35], 1)], survey=survey())
    assert fault(site, [6]) == (0, "spoil_to_pit")
    site = yard(AHEAD, piles=[(np.s_[31, 12], -1)], survey=survey(spoil_to_pit=2.1))
    assert fault(site, DIG_AND_DUMP) == (4, "spoil_to_pit")


def test_a_utility_bars_digs_spoil_and_tracks():
    assert fault(yard(AHEAD, survey=survey([(0, 32), (47, 32)])), DIG_AND_DUMP) == (0, "utility_buffer")
    assert fault(yard(AHEAD, survey=survey([(32, 0), (32, 47)])), DIG_AND_DUMP) == (4, "utility_buffer")
    assert fault(yard(AHEAD, survey=survey([(0, 28), (47, 28)])), [0]) == (0, "utility_buffer")
    assert fault(yard(AHEAD, survey=survey([(0, 28), (47, 28)], cross_utilities=True)), [0]) is None


def test_pile_heights():
    layout = {"dig": [np.s_[24, 29:32]], "zone": [np.s_[34, 20]]}
    assert fault(yard(**layout), DIG_AND_DUMP) is None
    assert fault(yard(**layout), DIG_AND_DUMP, Limits(max_pile=2)) == (4, "max_pile")
    assert fault(yard(**layout, survey=survey(depth=0.8)), DIG_AND_DUMP) is None  # 3 x 0.8 x 1.25 = 3 m
    assert fault(yard(**layout, survey=survey(depth=0.81)), DIG_AND_DUMP) == (4, "pile_height")


def test_a_dig_that_closes_the_only_lane_leaves_no_way_out():
    walls = [np.s_[:20], np.s_[29:], np.s_[:, :8]]
    site = yard([np.s_[20:29, 33]], walls=walls, start=(24, 23, 0, 0))
    actions = [6, *[4] * 6, 6]
    assert fault(site, actions) is None
    assert fault(site, actions, Limits(way_out=True)) == (7, "way_out")
    assert fault(site, [0], Limits(way_out=True)) is None


def test_actions_with_no_effect():
    assert fault(yard(AHEAD), [6, 0]) == (1, "no_effect")
    assert fault(yard(AHEAD), [2, 2, 2], kind="wheeled") == (2, "no_effect")


def test_sweeps_have_their_true_areas():
    tables = geometry(Machine(kind="wheeled"), TILE)
    assert sweep(tables, 0, 0, 6, 0).area == pytest.approx(3.5 * (6.08 + 6 * TILE))
    arc = sweep(tables, 0, -3, 5, 2).buffer(1e-6)
    assert arc.contains(sweep(tables, 0))
    assert arc.contains(shapely.affinity.translate(sweep(tables, 2), 5 * TILE, -3 * TILE))
    whole_turn = shapely.union_all([sweep(tables, base, 0, 0, base + 1) for base in range(6)])
    assert whole_turn.area == pytest.approx(np.pi * (6.08**2 + 3.5**2) / 4, rel=2e-3)


@pytest.mark.parametrize(
    ("edit", "step", "rule"),
    [
        (lambda plan: plan["actions"].insert(1, 0), 1, "no_effect"),
        (lambda plan: plan["actions"].pop(), 4, "waypoints"),
        (lambda plan: plan["waypoints"].pop(), 4, "waypoints"),
        (lambda plan: plan["waypoints"][1].update(position=[0, 0]), 4, "waypoints"),
        (lambda plan: plan["waypoints"][0].update(load_after=2), 0, "waypoints"),
        (lambda plan: plan.update(actions=[], waypoints=[]), 0, "complete"),
        (lambda plan: plan.update(complete=False), None, "complete"),
        (lambda plan: plan["metrics"].update(path_efficiency=1.0), None, "metrics"),
    ],
)
def test_a_file_must_agree_with_its_replay(tmp_path, edit, step, rule):
    site = yard(AHEAD)
    document = make_plan(site, Machine(), site.start, DIG_AND_DUMP).to_json()
    (tmp_path / "good.json").write_text(json.dumps(document))
    assert check_file(tmp_path / "good.json")[1] is None
    edit(document)
    (tmp_path / "bad.json").write_text(json.dumps(document))
    assert check_file(tmp_path / "bad.json")[1][:2] == (step, rule)
