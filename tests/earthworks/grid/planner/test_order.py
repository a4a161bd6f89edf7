from threading import Event

import numpy as np
import pytest
from yards import survey, yard

from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.planner import PlannerSettings, job, search
from spadework.earthworks.grid.planner.prospects import beyond_reach
from spadework.earthworks.grid.plans.roads import Roads

WINGS = [np.s_[30:70, 26:38], np.s_[30:70, 62:74]]
U = [*WINGS, np.s_[58:70, 26:74]]


def plot(dig, shape=(100, 100)):
    return yard(dig, shape=shape, start=(10, 10, 0, 0), survey=survey())


def inland(site):
    return beyond_reach(Roads(site, Machine(), site.start))


def test_the_work_round_a_courtyard_comes_first():
    first = inland(plot(U))
    assert first[58, 38:62].all() and first[45:58, [37, 62]].all()
    assert not first[69].any() and not first[:, [26, 73]].any()


def test_a_courtyard_is_kept_for_the_way_back_where_the_pit_cuts_the_plot_in_two():
    fences = [np.s_[:, :23], np.s_[:, 77:]]
    site = yard(U, shape=(100, 100), walls=fences, start=(10, 50, 0, 0), survey=survey())
    assert not inland(site)[:58, 38:62].any()


def test_the_ground_between_two_pits_is_no_courtyard():
    assert not inland(plot(WINGS)).any()


@pytest.mark.parametrize(("width", "whole"), [(30, True), (3, False)])
def test_a_wide_pit_stays_in_one_piece_where_a_trench_is_cut(monkeypatch, width, whole):
    site, pieces = plot([np.s_[50 : 50 + width, 40:130]], (130, 170)), []
    monkeypatch.setattr(job._Job, "_visit", lambda self, wanted, *rest: pieces.append(wanted))
    job.plan_site(site, Machine(), PlannerSettings(), 0, Event())
    assert (pieces[0] == site.to_dig).all() == whole


@pytest.mark.slow
def test_finishes_a_u():
    assert search([plot(U)], Machine(), PlannerSettings(), 0)[0].complete
