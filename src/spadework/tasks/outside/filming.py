"""A film of Gymnasium's own frames. Episodes are replayed side by side, so only one frame of each is held."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env
from PIL import Image, ImageOps

from spadework.core.film import write_film
from spadework.core.spaces import parts
from spadework.core.task import Episode, Played
from spadework.core.traces import HEADING, PAPER, cell_side, heading, moments, tile
from spadework.tasks.outside.common import foreign

MAX_RATE = 25  # frames a second


class Replay:
    """An episode played again from its seed and actions."""

    def __init__(self, trial: Any, number: int, episode: Episode) -> None:
        self.env, self.episode = trial.make_drawing(), episode
        self.options = trial.start(number, 0)[1]
        self.actions = np.asarray(episode.records["action"], self.env.action_space.dtype)

    def repeats(self) -> bool:
        """Whether the last observation recorded comes again. An environment may ignore its seed."""
        last = len(self.actions) - 1
        self.rewind()
        found, recorded = parts(self.advance(last)), self.episode.records["observation"]
        return all(np.allclose(part, recorded[name][last], atol=1e-4) for name, part in found.items())

    def rewind(self) -> None:
        self.observation, _ = self.env.reset(seed=self.episode.seed, options=self.options)
        self.steps = 0

    def advance(self, steps: int) -> Any:
        for action in self.actions[self.steps : steps]:
            self.observation = self.env.step(action.copy())[0]
            self.steps += 1
        return self.observation


def film(played: Played, path: Path, grid: tuple[int, int]) -> bool:
    """Write the film, unless the environment does not repeat its episodes."""
    side = cell_side(grid)
    with foreign("the environment cannot be drawn"), contextlib.ExitStack() as stack:
        replays = []
        for trial, episodes in played:
            for number, episode in enumerate(episodes):
                replays.append(Replay(trial, number, episode))
                stack.enter_context(replays[-1].env)
        if not all(replay.repeats() for replay in replays):
            warnings.warn(
                "the environment does not repeat an episode from its seed; drawing traces", stacklevel=1
            )
            return False
        fps = replays[0].env.metadata.get("render_fps") or MAX_RATE
        shown = moments(max(len(replay.actions) for replay in replays), math.ceil(fps / MAX_RATE))
        cells = [_cells(replay, number, shown, side) for number, replay in enumerate(replays)]
        rate = min(
            MAX_RATE, max(1, round(fps / shown[1] if shown[1] <= math.ceil(fps / MAX_RATE) else MAX_RATE))
        )
        write_film((tile(row, grid) for row in zip(*cells, strict=True)), path, rate)
    return True


def _cells(replay: Replay, number: int, shown: list[int], side: int) -> Iterator[Image.Image]:
    replay.rewind()
    _lighten(replay.env, side)
    cell = None
    for step in shown:
        if cell is None or replay.steps < len(replay.actions):
            replay.advance(step)
            frame = Image.fromarray(np.asarray(replay.env.render(), np.uint8)).convert("RGB")
            frame = ImageOps.contain(frame, (side, side), Image.Resampling.BILINEAR)
            cell = Image.new("RGB", (side, frame.height + HEADING), PAPER)
            cell.paste(frame, ((side - frame.width) // 2, HEADING))
            heading(cell, number, replay.episode, replay.steps)
        yield cell


def _lighten(env: Env, side: int) -> None:
    """MuJoCo often draws on the CPU, where shadows, reflections and unused pixels take most of the time."""
    base: Any = env.unwrapped
    if (renderer := getattr(base, "mujoco_renderer", None)) and renderer.viewer is None:
        renderer.width = renderer.height = min(side, renderer.width or side, renderer.height or side)
        base.model.light_castshadow[:] = base.model.mat_reflectance[:] = 0
