"""The adapter. The slow tests need CompoSuite itself."""

import importlib.util

import numpy as np
import pytest
from recorded import write_task
from support import command

import spadework
from spadework.tasks.compose.composuite.env import CompoSuiteEnv
from spadework.tasks.compose.elements import COMPOSUITE

INSTALLED = importlib.util.find_spec("composuite") is not None
real = pytest.mark.skipif(not INSTALLED, reason="CompoSuite is not installed")
EVERY_ELEMENT = ["_".join(task) for task in zip(*COMPOSUITE.axes.values(), strict=True)]


def test_the_network_reads_the_published_slices():
    stages = spadework.make("composuite:default").tuned("cp_bc")["network.stages"]
    assert stages == [(14, 28, 53, 57), (0, 14, 45, 49), (28, 45, 57, 61), (61, 93, 49, 53)]


@pytest.mark.skipif(INSTALLED, reason="CompoSuite is installed")
def test_its_data_is_learned_from_without_it_and_playing_says_how_to_install_it(tmp_path, capsys):
    task, run = EVERY_ELEMENT[0], tmp_path / "run"
    write_task(tmp_path / "data" / "expert", COMPOSUITE, task, 1.0)
    words = "--dataset", tmp_path / "data", "--steps", 2, "--out", run, "--set", "bc.network.widths=[8]"
    assert command(capsys, "train", f"composuite:{task}", *words)[1]["steps"] == 2
    status, reply = command(capsys, "eval", run)
    assert status == 2 and "pip install robosuite==1.4.1" in reply["error"]


@real
@pytest.mark.slow
@pytest.mark.parametrize("task", EVERY_ELEMENT)
def test_real_episodes_are_seeded_and_equal_composuite_s_own(task):
    env, actions = CompoSuiteEnv([task], horizon=3), np.random.default_rng(0).uniform(-1, 1, (3, 8))

    def episode(seed):
        return env.reset(seed=seed, options={"task": task})[0], [env.step(action) for action in actions]

    (start, steps), (other, _), (again, repeated) = episode(1), episode(2), episode(1)
    assert start[COMPOSUITE.one_hots].tolist() == COMPOSUITE.marks(task)
    assert (start == again).all() and (start != other).any() and (steps[-1][0] == repeated[-1][0]).all()
    assert [step[2:4] for step in steps] == [(False, False), (False, False), (False, True)]
    env.reset(seed=1, options={"task": task})
    seen, reward, *_ = env._wrapper.step(actions[0])
    assert (np.float32(seen) == steps[0][0]).all() and reward == steps[0][1]
    env.close()


@real
@pytest.mark.slow
def test_collect_train_and_eval_on_a_real_task_list(tmp_path, capsys):
    lists = f"lists={{train: [{EVERY_ELEMENT[1]}], test: [{EVERY_ELEMENT[2]}]}}"
    words = "composuite:default", "--set", lists, "horizon=5"
    command(
        capsys, "collect", "random", "--episodes", 1, "-o", tmp_path / "data", "--task", *words, "tasks=train"
    )
    command(
        capsys,
        "train",
        *words,
        "--algo",
        "cp_iql",
        "--dataset",
        tmp_path / "data",
        "--steps",
        2,
        "--out",
        tmp_path / "run",
    )
    status, scores = command(capsys, "eval", tmp_path / "run", "--episodes", 1)
    assert status == 0 and list(scores["tasks"]) == EVERY_ELEMENT[1:3] and 0 < scores["return_mean"] < 1
    alone = command(
        capsys, "eval", tmp_path / "run", "--episodes", 1, "--task", f"composuite:{EVERY_ELEMENT[2]}"
    )[1]
    assert alone["list"] == "test" and alone["return_mean"] == pytest.approx(scores["return_mean"], rel=1e-4)
