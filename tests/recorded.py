"""Small datasets whose right values are known."""

import h5py
import numpy as np

from spadework.datasets.minari import write_minari
from spadework.datasets.records import Recording


def write_flat(path, rows=6, width=2, size=1, /, **changes):
    """Episodes of 1, 2 and 3 steps, over and over. A row's observations, action and reward are its number.

    The first and third episodes end truly, and the second is cut. A key given as None is left out.
    """
    number = np.arange(rows, dtype=float)
    arrays = {
        "observations": np.tile(number[:, None], width),
        "actions": np.tile(number[:, None], size),
        "rewards": number,
        "terminals": np.isin(number % 6, (0, 5)),
        "timeouts": number % 6 == 2,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update({key: value for key, value in (arrays | changes).items() if value is not None})
    return path


def write_task(folder, suite, task, reward, rows=6):
    """A task's folder in CompoSuite's layout, with (N, 1) scalars and one reward throughout."""
    seen = np.random.default_rng(0).normal(size=(rows, suite.size))
    seen[:, suite.one_hots] = suite.marks(suite.task(task))
    ends = {"terminals": np.zeros((rows, 1), "u1"), "timeouts": np.arange(rows)[:, None] % 3 == 2}
    arrays = {"observations": seen, "actions": np.zeros((rows, suite.actions)), "infos": np.zeros((rows, 1))}
    return write_flat(folder / task / "data.hdf5", rewards=np.full((rows, 1), reward), **arrays, **ends)


def write_steps(path, task, observations, actions, rewards, terminated=True, infos=None):
    """A Minari dataset in which each row is an episode of one step, and stays where it is."""
    episodes = (
        Recording(
            {name: np.stack([rows[row]] * 2) for name, rows in observations.items()},
            actions[row : row + 1],
            np.float32(rewards[row : row + 1]),
            terminated,
            not terminated,
            infos=infos,
        )
        for row in range(len(rewards))
    )
    write_minari(path, task.observation_space, task.action_space, episodes, {"policy": "test"})
    return path
