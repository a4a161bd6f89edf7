"""These need ManiSkill and a Vulkan device: see docs/suites.md."""

import gymnasium
import numpy as np
import pytest

import spadework
from spadework.core import snapshots
from spadework.datasets.demos import read_demos

pytest.importorskip("mani_skill")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
NAME = "maniskill:PickCube-v1"


def pick(seen, step):
    """Over the cube, down, close, and to the goal. `seen` ends with the ways to the cube and on."""
    move = np.add(seen[-6:-3], [0, 0, 0.05 * (step < 8)]) if step < 20 else seen[-3:]
    return np.float32([*np.clip(8 * move, -1, 1), 0, 0, 0, 1 if step < 16 else -1])


def test_seeds_reach_later_episodes_and_a_state_is_restored():
    task = spadework.make(NAME)
    first, second = task.factory(), task.factory()
    starts = [(env.reset(seed=3)[0], env.reset()[0]) for env in (first, second)]
    assert np.array_equal(*starts) and not np.array_equal(*starts[0])
    seen = first.reset(seed=1)[0]
    for step in range(45):
        if step in (5, 25):
            second.reset(options={"resume": first.snapshot()})
        action = pick(seen, step)
        seen, copied = first.step(action)[0], second.step(action)[0]
        assert step < 5 or np.abs(seen - copied)[-6:].max() < (1e-5 if step < 10 else 5e-3)


def test_maniskills_own_recording_is_read(tmp_path):
    from mani_skill.utils.wrappers import RecordEpisode

    arguments = {"obs_mode": "state", "control_mode": "pd_ee_delta_pose", "render_backend": "cpu"}
    env = RecordEpisode(
        gymnasium.make("PickCube-v1", **arguments), str(tmp_path), trajectory_name="t", save_video=False
    )
    for seed in 0, 1:
        seen = env.reset(seed=seed)[0]
        for step in range(50):
            seen = env.step(pick(seen[0].numpy(), step))[0]
    env.close()
    task = spadework.make(NAME, sparse=True, continuing=True)
    demos, fresh = read_demos(tmp_path, task), task.factory()
    assert len(demos) == 2
    fresh.reset(options={"start": snapshots.row(demos[1].states, 10)})
    assert [fresh.step(action)[1] for action in demos[1].action[10:]][-1] == 1
    with pytest.raises(
        spadework.InputError, match=r"actions are \[7\], not \[8\].*control_mode=pd_ee_delta_pose"
    ):
        read_demos(tmp_path, spadework.make(NAME, kwargs={"control_mode": "pd_joint_delta_pos"}))


def test_collect_records_states_and_a_video(tmp_path):
    spadework.collect(
        "random", tmp_path / "d", NAME, episodes=2, videos=1, info=True, settings={"time_limit": 3}
    )
    assert (tmp_path / "d/videos/episode_0.mp4").stat().st_size > 5000
    with pytest.raises(spadework.InputError, match="episode 0: it has no success in its 3 steps"):
        read_demos(tmp_path / "d", spadework.make(NAME))
