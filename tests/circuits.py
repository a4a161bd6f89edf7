"""Small circuits, and ways of driving them, for the driving tests."""

from functools import cache

import jax
import numpy as np

import spadework
from spadework.tasks.driving.tracks.arcs import trace
from spadework.tasks.driving.tracks.track import Track

HEADER = "# x_m,y_m,w_tr_right_m,w_tr_left_m"


def stadium_line(straight=600, radius=50, spacing=5):
    """Anticlockwise, from the start of a straight along +x."""
    lengths = np.array([straight, np.pi * radius] * 2)
    return trace(lengths, np.array([0, np.pi] * 2), spacing)[0][:-1]


def stadium(straight=600, radius=50, width=12):
    return Track.through("stadium", stadium_line(straight, radius), width / 2, width / 2)


def figure_of_eight(size=60):
    """So small that each crossing is within a ray's reach along the road."""
    turn = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    return Track.through("eight", size * (np.cos(turn) + 0.5j * np.sin(2 * turn)), 4, 4)


def csv_lines(straight=600, radius=50):
    return [HEADER, *(f"{p.real:.6f},{p.imag:.6f},5.5,6.5" for p in stadium_line(straight, radius))]


def write_track(path, **shape):
    path.write_text("\n".join(csv_lines(**shape)) + "\n")
    return path


def on(track=None, **settings):
    """The driving task on a track in memory, from a standing start on the line."""
    task = spadework.make("driving", {"start": "line", "rolling_starts": 0}, **settings)
    task.tracks = [track or stadium()]
    return task


@cache
def _compiled(simulator):
    def run(now, actions, params):
        def step(now, action):
            after = simulator.step(now.state, action, params)
            return after, after

        return jax.lax.scan(step, now, actions)[1]

    return jax.jit(simulator.reset), jax.jit(run)


def start(task, seed=0):
    return _compiled(task.simulator)[0](jax.random.key(seed), task.params)


def play(task, action, now=None, steps=500):
    """`steps` steps of one action or of an array of them, stacked. It goes on past an ending."""
    actions = np.broadcast_to(np.float32(action), (steps, *task.action_space.shape))
    return jax.device_get(_compiled(task.simulator)[1](now or start(task), actions, task.params))


def at(steps, index):
    return jax.tree.map(lambda column: column[index], steps)


def ending(steps):
    """The first step that ended, and its reason."""
    assert steps.done.any()
    last = at(steps, steps.done.argmax())
    (reason,) = (name for name, value in last.metrics.items() if name.startswith("ended_") and value)
    return last, reason.removeprefix("ended_")


def moved(now, slot=0, **motion):
    """With one car's motion changed."""
    world = jax.device_get(now.state.world)
    cars = {name: np.array(values) for name, values in world.cars._asdict().items()}
    for name, value in motion.items():
        cars[name][slot] = value
    return now._replace(state=now.state._replace(world=world._replace(cars=type(world.cars)(**cars))))
