import gymnasium
import numpy as np
import pytest
from support import command

import spadework
from spadework.tasks import named_code

pytest.importorskip("gymnasium_robotics")
MAZE = "gym:PointMaze_UMaze-v3"


@pytest.mark.parametrize(
    ("name", "suite", "actions"),
    [
        (MAZE, "gymnasium-robotics", 2),
        ("gym:FetchPush-v4", "gymnasium-robotics", 4),
        ("gym:AdroitHandDoor-v1", "gymnasium-robotics", 28),
        ("metaworld:reach-v3", "metaworld", 4),
        ("gym:Pendulum-v1", "gymnasium", 1),
    ],
)
def test_a_seed_reaches_every_slot_and_every_later_episode(name, suite, actions):
    def history(seed):
        envs = spadework.make(name, num_envs=2, seed=seed, time_limit=2, workers=0)
        assert (envs.suite, envs.action_space.shape) == (suite, (2, actions))
        seen = [envs.reset()[0], *(envs.step(np.zeros((2, actions)))[0] for _ in range(2))]
        envs.close()
        return np.array([x["desired_goal"] if isinstance(x, dict) else x for x in seen])

    first = history(3)
    assert np.array_equal(first, history(3)) and not np.array_equal(first, history(4))
    assert not np.array_equal(first[0, 0], first[0, 1]) and not np.array_equal(first[0], first[2])
    assert named_code(name, {}) == []


def test_a_vector_of_hosted_environments_follows_gymnasiums_own():
    def play(envs):
        envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
        seen = [envs.reset(seed=5)[0], envs.step(np.ones((3, 1), np.float32))[0]]
        mask = np.array([False, True, True])
        seen.append(envs.unwrapped.reset(seed=[1, 2, None], options={"reset_mask": mask})[0])
        for _ in range(5):
            observation, *_, info = envs.step(np.ones((3, 1), np.float32))
            seen += [observation, np.tile(info.get("_final_info", [False] * 3), (3, 1))]
        envs.close()
        return np.append(seen, envs.return_queue)

    ours = spadework.make("gym:Pendulum-v1", num_envs=3, time_limit=3, workers=0)
    same_step = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}
    theirs = gymnasium.make_vec("Pendulum-v1", 3, "sync", same_step, max_episode_steps=3)
    assert play(ours) == pytest.approx(play(theirs), abs=1e-5)


def test_statistics_tell_success_at_the_end_from_success_at_any_step():
    """The ball rolls along the top corridor, through the goal in its middle."""
    settings = {"route": [[1, 1], [1, 2]], "time_limit": 120, "sparse": True, "continuing": True}
    envs = spadework.make(
        MAZE, settings, num_envs=1, seed=0, kwargs={"continuing_task": False, "reward_type": "dense"}
    )
    envs.reset()
    told = [envs.step([[1, 0]]) for _ in range(120)]
    rewards, info = [step[1][0] for step in told], told[-1][4]
    assert set(rewards) == {0, 1} and not any(step[2][0] for step in told) and told[-1][3][0]
    episode = {key: info["episode"][key][0] for key in ("r", "l", "success", "success_once")}
    assert episode == {"r": sum(rewards), "l": 120, "success": 0, "success_once": 1}
    assert info["final_obs"][0]["observation"][0] > 1 > -0.7 > told[-1][0]["observation"][0, 0]


def test_actions_are_scaled_for_each_dimension_and_clipped():
    def speeds(action, **settings):
        env = spadework.make(MAZE, settings).factory()
        env.reset(seed=0)
        return env.step(np.float32(action))[0]["observation"][2:].tolist()

    assert speeds([9, -9], action_scale=[2, 4], clip_actions=True) == speeds([0.5, -0.25])
    assert speeds([9, -9], action_scale=[2, 4]) == speeds([1, -1])


def test_the_expert_finds_the_far_goal(capsys):
    task = spadework.make("gym:PointMaze_Large-v3", route="far")
    seen = task.factory().reset(seed=0)[0]
    assert np.abs(seen["achieved_goal"] - [-4.5, -3]).max() <= 0.25
    assert np.abs(seen["desired_goal"] - [4.5, -3]).max() <= 0.25
    _, scores = command(
        capsys, "eval", "expert", "--task", task.name, "--set", "route=far", "time_limit=450", "--episodes", 3
    )
    assert scores["success_rate"] == scores["success_once"] == 1


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        (MAZE, {"route": [[0, 0], [1, 1]]}, "is a wall"),
        (MAZE, {"route": [[1, 1], [1, 1]]}, "no way"),
        ("gym:FetchPush-v4", {"route": "far"}, "for mazes"),
        ("gym:FetchPsh-v4", {}, "nearest is 'FetchPush-v4'"),
        (MAZE, {"num_envs": 0}, "num_envs"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(spadework.InputError, match=message):
        spadework.make(name, **settings)


def test_a_sparse_reward_needs_a_success_flag():
    with pytest.raises(spadework.InputError, match="needs `success`"):
        spadework.evaluate("random", "gym:Pendulum-v1", episodes=1, settings={"sparse": True})


def test_the_ant_trots_round_the_bend():
    scores = spadework.evaluate("expert", "gym:AntMaze_UMaze-v5", episodes=1, settings={"route": "far"})
    assert scores["success_once"] == 1


def test_mujoco_s_warnings_leave_no_file_in_the_user_s_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    env = spadework.make(MAZE).factory()
    env.reset(seed=0)
    env.unwrapped.data.qpos[0] = 1e30
    env.step(np.zeros(2, np.float32))
    assert "MuJoCo: Nan, Inf or huge value" in capsys.readouterr().err and list(tmp_path.iterdir()) == []
