"""Hindsight replay: what environments relabel, what replay draws, and when it is on."""

import gymnasium
import jax
import numpy as np
import pytest
from goals import Bits, Line
from safetensors.numpy import load_file

import spadework
from spadework.core.hindsight import PAIRS, RELABELLED, Relabel
from spadework.core.rollout import Rollout
from spadework.core.spaces import Interface
from spadework.learners.common.replay import Hindsight, ReplayBuffer
from spadework.runs import checkpoint
from spadework.runs.folder import RunFolder
from spadework.tasks.adapters.episodes import EpisodeWrapper
from spadework.training.prepare import prepare_run
from spadework.training.settings import TrainArgs
from spadework.training.spec import resolve

pytestmark = pytest.mark.usefixtures("reused")
INTERFACE = Interface.of(Line.observation_space, Line.action_space)


def relabelled(env, *actions):
    """The last step's rows of (steps ago, reward, terminated, unmet)."""
    env.reset()
    table = [env.step(action)[0][RELABELLED] for action in actions][-1]
    return [row for row in np.unique(table, axis=0).tolist() if row[0]]


def test_each_step_is_paid_for_the_new_goal_with_its_own_info_and_ends_only_there():
    # It goes 2, 3, 3, 4, 3, so the new goal is 3.
    assert relabelled(Relabel(Line(), False), 1, 0, 1, -1) == [
        [1, 0.75, 1, 1], [2, -0.25, 0, 0], [3, 1, 1, 0], [4, 0.75, 1, 1]
    ]  # fmt: skip


def test_an_ending_that_no_goal_explains_is_kept_and_a_continuing_task_has_none():
    class Endless(Line):
        def compute_terminated(self, *_):
            raise NotImplementedError

    assert relabelled(Relabel(Endless(), False), -1, -1) == [[1, 0.75, 1, 1], [2, -0.25, 0, 1]]
    continuing = Relabel(EpisodeWrapper(Line(), continuing=True), True)
    assert relabelled(continuing, -1, -1) == [[1, 0.75, 0, 1], [2, -0.25, 0, 1]]


def test_a_reward_that_reads_the_present_state_is_not_asked_about_the_past():
    class Present(Line):
        def compute_reward(self, achieved, desired, info):
            return super().compute_reward(achieved, desired, self.info)

    assert relabelled(Relabel(Present(), False), 1, 0) == [[1, 1, 1, 0]]


def test_steps_from_before_a_checkpoint_are_not_relabelled_without_their_info():
    class Saved(Line):
        def save(self):
            return {"place": self.place.copy()}

        def load(self, saved):
            self.place[:] = saved["place"]

        def compute_reward(self, achieved, desired, info):
            return float(achieved[0] == desired[0]) * (1 + info.get("effort", 0))

        world = property(lambda self: self)

    old, new = (Relabel(EpisodeWrapper(Saved()), False) for _ in range(2))
    relabelled(old, 1)
    new.reset(options={"resume": old.snapshot()})
    assert {*new.step(1)[0][RELABELLED][:, 0]} == {0, 1}
    assert {*old.step(1)[0][RELABELLED][:, 0]} == {1, 2}


def sampled(capacity, tables, count, hindsight):
    """Rows 1, 2, 3... of two environments in turn. Row n leads to n + 0.5, earns n, and achieves n + 100."""
    ids = np.arange(1, len(tables) + 1, dtype=np.float32).reshape(-1, 2, 1)
    before, after = ({"achieved_goal": x, "desired_goal": 0 * x} for x in (ids, ids + 0.5))
    extras = Hindsight(ids + 100, np.repeat(np.float32(tables).reshape(-1, 2, 1, 4), PAIRS, 2))
    flags = np.zeros(ids.shape[:2], bool)
    rollout = Rollout(before, None, None, ids.astype(np.int32), extras, ids[..., 0], flags, flags, after)

    def sample(rollout):
        replay = ReplayBuffer.empty(INTERFACE, capacity, hindsight=True)
        for part in slice(1), slice(1, None):
            replay = replay.add(jax.tree.map(lambda x, part=part: x[part], rollout))
        return replay.sample(jax.random.key(0), count, 0.5, envs=2, hindsight=hindsight)

    return jax.device_get(jax.jit(sample)(rollout))


def test_replay_gives_a_goal_to_an_earlier_row_of_the_same_environment_if_that_is_still_held():
    # Rows 1 and 2 have been overwritten, and row 6 has an empty table.
    tables = [[1, 0, 0, 1], [1, 0, 0, 1], [2, 7, 0, 1], [1, 8, 1, 1], [2, 9, 0, 1], [0, 0, 0, 0]]
    batch = sampled(4, tables, 400, 0.5)
    seen, after = batch.observation, batch.next_observation
    assert (seen["desired_goal"] == after["desired_goal"]).all()
    assert not seen["desired_goal"][200:].any()
    columns = batch.action, seen["desired_goal"], after["achieved_goal"], batch.reward, batch.discount
    assert np.unique(np.column_stack(columns), axis=0).tolist() == [
        [3, 0, 3.5, 3, 0.5], [3, 105, 3.5, 9, 0.5], [4, 0, 4.5, 4, 0.5], [4, 104, 4.5, 8, 0],
        [5, 0, 5.5, 5, 0.5], [6, 0, 6.5, 6, 0.5],
    ]  # fmt: skip


def test_goals_that_were_not_met_already_are_preferred():
    share = -sampled(20, [[1, 0, 0, 0]] * 19 + [[1, -1, 0, 1]], 4000, 1).reward.mean()
    assert share == pytest.approx(0.75 * (1 - 0.95**64) + 0.25 * 0.05, abs=0.03)


def test_it_is_the_default_of_learners_from_replay_on_goal_tasks_alone():
    def share(task, algo):
        return resolve(task, algo, {}).learner.hindsight

    assert [share("goals:Line", algo) for algo in ("dqn", "sac", "td3", "ddpg", "rfcl")] == [0.8] * 4 + [0]
    assert share("gym:Pendulum-v1", "sac") == 0


class Silent(Line):
    compute_reward = None

    def step(self, action):
        return self.seen(), 0, False, False, {}


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        (Silent, {}, "no compute_reward"),
        (lambda: gymnasium.wrappers.TransformReward(Line(), lambda x: x + 1), {}, "does not give the reward"),
        (Bits, {"sparse": True}, "does not give the reward"),
        (Line, {"frames": 2}, "stacked frames"),
    ],
)
def test_a_task_that_cannot_be_relabelled_turns_the_default_off_and_refuses_the_users(task, settings, cause):
    def prepared(**more):
        given = {"task": task, "algo": "dqn", "settings": settings | more | {"time_limit": 9}}
        return prepare_run(TrainArgs.of(given))

    with pytest.warns(UserWarning, match=f"hindsight replay is off: .*{cause}"):
        assert prepared().learner.hindsight == 0
    with pytest.raises(spadework.InputError, match=f"dqn.hindsight=0.5 cannot be used: .*{cause}"):
        prepared(dqn={"hindsight": 0.5})


SMALL = {"time_limit": 12, "workers": 0, "dqn": {"replay": 20_000, "network.widths": [64], "rate": 0.003}}


@pytest.mark.long
def test_twelve_bits_are_learnt_with_it_and_a_resumed_run_equals_an_unbroken_one(tmp_path):
    options = {"algo": "dqn", "steps": 12_000, "settings": SMALL | {"run.eval_episodes": 50}}
    whole = spadework.train(Bits, out=tmp_path / "whole", **options)
    assert whole.scores["success_rate"] > 0.9  # a random episode succeeds about once in 400
    broken = spadework.train(Bits, out=tmp_path / "broken", callback=lambda update: update.stop(), **options)
    spadework.train(resume=broken)
    arrays = (load_file(RunFolder(run.path).latest()) for run in (whole, broken))
    jax.tree.map(np.testing.assert_array_equal, *arrays)


@pytest.mark.slow
def test_a_run_from_before_the_setting_goes_on_without_it(tmp_path):
    spadework.train(Bits, algo="dqn", out=tmp_path, steps=80, settings=SMALL | {"dqn.hindsight": 0})
    header = checkpoint.read_header(latest := RunFolder(tmp_path).latest())
    del header["run"]["settings"]["dqn"]["hindsight"]
    arrays = load_file(latest)
    for name, rows in header["rows"].items():
        arrays[name] = np.pad(
            arrays[name], [(0, rows - len(arrays[name]))] + [(0, 0)] * (arrays[name].ndim - 1)
        )
    checkpoint.write(latest, header, arrays)
    assert spadework.train(resume=tmp_path, steps=160).steps == 160


@pytest.mark.slow
def test_fetch_reach_is_solved_in_ten_thousand_steps(tmp_path):
    pytest.importorskip("gymnasium_robotics")
    run = spadework.train("gym:FetchReach-v4", algo="sac", out=tmp_path, steps=10_000)
    assert spadework.evaluate(run, episodes=50)["success_rate"] > 0.9
