"""The simulator, its rewards and its expert."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

mujoco = pytest.importorskip("mujoco")

from spadework.tasks.compose.controller import expert  # noqa: E402
from spadework.tasks.compose.elements import COMPOSE, ROBOTS  # noqa: E402
from spadework.tasks.compose.sim import layout, rewards  # noqa: E402
from spadework.tasks.compose.sim.episode import ComposeEnv  # noqa: E402
from spadework.tasks.compose.sim.robots import jacobians  # noqa: E402

# Every pair of elements stands in one of these 16, the words of a code over the field of four.
TIMES = np.array([[0, 0, 0, 0], [0, 1, 2, 3], [0, 2, 3, 1]])
PAIRS = [COMPOSE.tasks[64 * a + 16 * b + 4 * (a ^ b) + (a ^ TIMES[2, b])] for a, b in np.ndindex(4, 4)]


def play(task, act, seed=0, **options):
    env = ComposeEnv([task], **options)
    seen, earned, done = [env.reset(seed=seed)[0]], [], False
    while not done:
        observation, reward, terminated, truncated, info = env.step(act(seen[-1][None].copy())[0])
        seen, earned, done = [*seen, observation], [*earned, reward], terminated or truncated
    assert info["success"] == (1 in earned) and 0 <= min(earned) <= max(earned) <= 1
    return np.array(seen), np.array(earned), terminated


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_gymnasium_environment():
    check_env(ComposeEnv(PAIRS), skip_render_check=True)


@pytest.mark.parametrize("tasks", [PAIRS, pytest.param(COMPOSE.tasks, marks=pytest.mark.slow)])
def test_the_expert_solves_every_task_and_earns_more_as_it_goes(tasks):
    for task in tasks:
        _, earned, terminated = play(task, expert)
        assert 1 in earned and not terminated, task
        assert 0 < earned[0] < rewards.REACH and earned[:10].mean() < earned[10:20].mean(), task


def test_chance_solves_none():
    rng = np.random.default_rng(0)
    assert not any(1 in play(task, lambda _: rng.uniform(-1, 1, (1, 4)))[1] for task in PAIRS[::2])


@pytest.mark.parametrize("obstacle", ["ObjectWall", "ObjectDoor", "GoalWall"])
def test_obstacles_stop_an_expert_that_cannot_see_them(obstacle):
    def blind(observations):
        observations[:, COMPOSE.one_hot("obstacle")] = 1, 0, 0, 0
        return expert(observations)

    assert 1 not in play(f"Gantry_Box_{obstacle}_Push", blind)[1]


def test_lifting_ends_a_push():
    def lifting(observations):
        observations[:, COMPOSE.one_hot("objective")] = 0, 0, 1, 0
        return expert(observations)

    seen, earned, terminated = play("Polar_Box_None_Push", lifting)
    assert terminated and len(earned) < 30 and seen[-2, 2] <= 0.02 + 0.04 < seen[-1, 2]


def test_without_shaping_only_success_pays():
    shaped, sparse = (play(PAIRS[0], expert, shaped=shaped)[1] for shaped in (True, False))
    assert (sparse == (shaped == 1)).all()


def test_an_observation_holds_its_blocks_in_composuite_s_order():
    seen = ComposeEnv(["Polar_Hollowbox_ObjectWall_Shelf"]).reset(seed=0)[0]
    assert np.flatnonzero(seen[25:41]).tolist() == [3, 4 + 2, 8 + 1, 12 + 2]
    thing, wall, goal, hand = seen[:3], [-0.08, 0, 0.1], [0.08, 0.16, 0.12], seen[47:50]
    np.testing.assert_allclose(
        seen[7:25], np.r_[thing - hand, wall, wall - hand, goal, goal - hand, goal - thing], atol=1e-6
    )


@pytest.mark.parametrize("robot", ROBOTS)
def test_kinematics_agree_with_mujoco(robot):
    env, theirs = ComposeEnv([f"{robot}_Box_None_Push"]), np.zeros((3, 12))
    seen = env.reset(seed=3)[0]
    assert np.abs(seen[47:50] - layout.START).max() <= layout.START_SPREAD
    np.testing.assert_allclose(env.data.site("hand").xmat, np.eye(3).ravel(), atol=1e-12)
    mujoco.mj_forward(env.model, env.data)
    mujoco.mj_jacSite(env.model, env.data, theirs, None, env.model.site("hand").id)
    ours = jacobians(np.array([ROBOTS.index(robot)]), env.data.qpos[None, :2])[0]
    np.testing.assert_allclose(ours, theirs[:2, :2], atol=1e-12)


def test_a_reset_after_play_equals_a_first_one():
    env, actions = ComposeEnv(PAIRS), np.random.default_rng(0).uniform(-1, 1, (10, 4))

    def episode(task, seed):
        return np.array([env.reset(seed=seed, options={"task": task})[0], *(env.step(a)[0] for a in actions)])

    first, other, _ = episode(PAIRS[5], 1), episode(PAIRS[5], 2), episode(PAIRS[9], 1)
    assert (episode(PAIRS[5], 1) == first).all() and (other != first).any()


def test_worked_rewards():
    box, goal = layout.SHAPES["Box"], (0.08, 0.16, 0.12)

    def reward(hand, thing, held):
        return rewards.staged("Shelf", box, hand, thing, goal, held)

    start, lifted, over = (0.08, -0.14, 0.02), (0.08, -0.14, 0.07), (0.08, -0.09, 0.13)
    assert reward((0.08, -0.14, 0.22), start, False) == pytest.approx(0.2 * (1 - np.tanh(1)))
    assert [reward(at, at, True) for at in (start, lifted)] == pytest.approx([0.3, 0.4])
    assert reward(over, over, True) == pytest.approx(0.5 + 0.3 * (1 - np.tanh(1)))
    assert [rewards.succeeded("Shelf", goal, (0.08, y, 0.13), goal) for y in (0.189, 0.191)] == [True, False]
    inside = 0.1, 0.2, 0.02
    assert [rewards.succeeded("Trashcan", (0, 0, z), inside, inside) for z in (0.09, 0.07)] == [True, False]
