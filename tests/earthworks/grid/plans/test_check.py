"""Plans made by hand that each break one rule. The machine is 6.08 x 3.5 m, centred on tile (24, 20)."""

import json

import numpy as np
import pytest
from yards import yard

from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.plans.check import first_fault
from spadework.earthworks.grid.plans.document import Limits
from spadework.earthworks.grid.plans.files import read_plan
from spadework.earthworks.grid.plans.plan import make_plan

AHEAD = [np.s_[24, 31]]
DIG_AND_DUMP = [6, 4, 4, 4, 6]  # the soil of one tile lands on (31, 16)


def fault(site, actions, limits=None, kind="tracked"):
    found = first_fault(make_plan(site, Machine(kind=kind), site.start, actions, limits))
    return found and (found.step, found.rule)


@pytest.mark.parametrize("layout", [{"walls": [np.s_[23, 18]]}, {"piles": [(np.s_[26, 24], -1)]}])
def test_the_start_must_be_clear(layout):
    assert fault(yard(AHEAD, **layout), [4]) == (0, "start")


def test_pile_heights():
    layout = {"dig": [np.s_[24, 29:32]], "zone": [np.s_[34, 20]]}
    assert fault(yard(**layout), DIG_AND_DUMP) is None
    assert fault(yard(**layout), DIG_AND_DUMP, Limits(max_pile=2)) == (4, "max_pile")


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
    assert read_plan(tmp_path / "good.json")[1] is None
    edit(document)
    (tmp_path / "bad.json").write_text(json.dumps(document))
    assert read_plan(tmp_path / "bad.json")[1][:2] == (step, rule)
