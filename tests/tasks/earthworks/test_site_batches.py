"""Which sites a task plays, and how they are grouped."""

import jax
import numpy as np
import pytest
from yards import yard

import spadework
from spadework import InputError
from spadework.core.task import Step
from spadework.earthworks import Machine
from spadework.earthworks.reports.pictures import palette
from spadework.tasks.earthworks import site_batches
from spadework.tasks.earthworks.sim import ground, rules
from spadework.tasks.earthworks.sim.episode import State
from spadework.tasks.earthworks.task import Earthworks

PIT = [np.s_[20:23, 30:34]]


def task_with(sites, *layers, **settings):
    return Earthworks(spadework.make("earthworks-tracked", *layers, **settings).settings, sites)


def test_sites_of_many_sizes_share_two_compilations():
    shapes = [(48, 48), (70, 200), (64, 64), (130, 90), (250, 48), (48, 65)]
    sites = [yard(PIT, shape=shape) for shape in shapes] + [yard(PIT, tile_size=0.5)]
    assert [places for places, _ in site_batches.groups(sites, Machine())] == [[0, 2], [1, 3, 4, 5], [6]]


def test_many_small_sites_are_not_padded_to_one_huge_one():
    sites = [yard(PIT, shape=(96, 96))] * 100 + [yard(PIT, shape=(1024, 1024))]
    assert [len(places) for places, _ in site_batches.groups(sites, Machine())] == [1, 100]


def test_given_families_are_one_level_unless_levels_name_them():
    sites = [yard(PIT, family=family) for family in "baba"]
    levels = task_with(sites).params.levels
    assert (levels.first.tolist(), levels.count.tolist()) == ([0], [4])
    levels = task_with(sites, {"sites": "unread.npz"}, curriculum={"levels": ["b", {}, "a"]}).params.levels
    assert (levels.first.tolist(), levels.count.tolist()) == ([2, 0, 0], [2, 4, 2])


def test_a_part_of_a_set_keeps_its_sites_numbers_and_a_bad_start_is_named():
    sites = [yard(PIT, family=family) for family in "aaab"] + [yard(PIT, family="c", walls=[np.s_[24, 20]])]
    [eval_set] = task_with(sites[:4]).eval_sets(2, 0)
    assert [eval_set.problem(episode).number for episode in range(2)] == [0, 3]
    with pytest.raises(InputError, match=r"site 4: the start .* on an obstacle"):
        task_with(sites).eval_sets(3, 0)


def test_a_picture_shows_the_site_as_the_simulator_holds_it():
    site = yard(PIT, shape=(48, 70), walls=[np.s_[2:5, 60:]], zone=[np.s_[40:]], piles=[(np.s_[5, 5], 3)])
    task = task_with([site])
    held = jax.tree.map(lambda leaf: np.asarray(leaf[0]), task.params.sites)
    again = ground.site_of(held, task.simulator.tables)
    for layer in ("target", "obstacles", "dumpable", "heights"):
        np.testing.assert_array_equal(getattr(again, layer), getattr(site, layer))
    picture = task.picture(Step(State(rules.begin(held, np.array(site.start)), *[None] * 6), None))
    assert picture.size == (384, 384) and (np.array(picture) == palette.rgb(palette.MACHINE)).all(-1).any()


@pytest.mark.parametrize("settings", [{}, {"curriculum": {"levels": ["relocation", "single", "relocation"]}}])
def test_abstract_params_have_the_shapes_of_the_generated_ones(settings):
    task = task_with(None, settings, generator={"count": 5, "rows": 70})
    abstract, made = (jax.eval_shape(lambda x: x, each) for each in (task.abstract_params(), task.params))
    assert abstract == made
