"""Films of `compose`. Every part is a box, so a few lines of ray casting replace OpenGL."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from spadework.core.film import write_film
from spadework.core.task import Episode
from spadework.core.traces import INK, MARGIN, RATE, cell_side, heading, moments, tile
from spadework.tasks.compose import scene
from spadework.tasks.compose.elements import COMPOSE

TURN, TILT = math.radians(-63), math.radians(30)  # the camera's bearing and its height over the table
TOWARD = np.array([math.cos(TILT) * math.cos(TURN), math.cos(TILT) * math.sin(TURN), math.sin(TILT)])
RIGHT = np.array([-math.sin(TURN), math.cos(TURN), 0])
VIEW = np.array([RIGHT, np.cross(RIGHT, TOWARD), -TOWARD])  # to right, down and depth
CENTRE, SPAN = np.array([-0.12, 0, 0.16]), 1.1  # metres
LIGHT = np.array([0.25, -0.5, 0.83])
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_FINER = 2  # drawn this much larger, to smooth the edges

Canvas = tuple[np.ndarray, np.ndarray]  # colour and depth


def draw(tasks: list[str], episodes: list[Episode], path: Path, grid: tuple[int, int]) -> None:
    shown = moments(max(len(episode.rewards) for episode in episodes))
    pairs = enumerate(zip(tasks, episodes, strict=True))
    cells = [_cells(task, episode, number, shown, cell_side(grid)) for number, (task, episode) in pairs]
    write_film((tile(row, grid) for row in zip(*cells, strict=True)), path, RATE // 2)


def _cells(task: str, episode: Episode, number: int, shown: list[int], side: int) -> Iterator[Image.Image]:
    model, observations = scene.model_of(task), episode.records["observation"][""]
    data, still = mujoco.MjData(model), None
    moves = model.body_weldid[model.geom_bodyid] > 0
    boxes = model.geom_type == int(mujoco.mjtGeom.mjGEOM_BOX)
    font = ImageFont.load_default(12 if side > 260 else 10)
    for step in np.minimum(shown, len(episode.rewards)).tolist():
        observation = observations[min(step, len(observations) - 1)]
        body = observation[COMPOSE.block("robot")]
        scene.pose(model, data, body[:3], body[9:], observation[:7])
        if still is None:
            shape = side * 9 // 10 * _FINER, side * _FINER
            still = np.full((*shape, 3), 255, np.uint8), np.full(shape, np.inf, np.float32)
            _paint(still, model, data, boxes & ~moves)
        canvas = still[0].copy(), still[1].copy()
        _paint(canvas, model, data, moves)
        cell = Image.fromarray(canvas[0]).reduce(_FINER)
        heading(cell, number, episode, step)
        ImageDraw.Draw(cell).text((MARGIN, cell.height), task.replace("_", "  "), INK, font, "ld")
        yield cell


def _paint(canvas: Canvas, model: mujoco.MjModel, data: mujoco.MjData, geoms: np.ndarray) -> None:
    colour, depth = canvas
    scale, middle = depth.shape[1] / SPAN, np.array(depth.shape[::-1]) / 2
    for geom in np.flatnonzero(geoms):
        axes, size = data.geom_xmat[geom].reshape(3, 3), model.geom_size[geom]
        seen, centre = VIEW @ axes, VIEW @ (data.geom_xpos[geom] - CENTRE)
        corners = (centre + _CORNERS * size @ seen.T)[:, :2] * scale + middle
        (left, top), (right, bottom) = np.clip([corners.min(0), corners.max(0) + 1], 0, 2 * middle).astype(
            int
        )
        x = (np.arange(left, right) - middle[0]) / scale - centre[0]
        y = (np.arange(top, bottom) - middle[1]) / scale - centre[1]
        # Along each of the box's axes, the depths between which a ray is inside it.
        slope = np.where(np.abs(seen[2]) < 1e-6, 1e-6, seen[2])
        across, down = (
            np.outer(-row / slope, at).astype(np.float32) for row, at in zip(seen, (x, y), strict=False)
        )
        halfway, half = (
            down[:, :, None] + across[:, None],
            np.abs(size / slope).astype(np.float32)[:, None, None],
        )
        enters = halfway - half
        near = enters.max(0)
        window = slice(top, bottom), slice(left, right)
        hit = (near <= (halfway + half).min(0)) & (near + centre[2] < depth[window])
        shades = 0.62 + 0.42 * np.maximum(-np.sign(slope) * (LIGHT @ axes), 0)
        faces = (255 * np.outer(shades, model.geom_rgba[geom, :3])).clip(0, 255)
        colour[window][hit], depth[window][hit] = faces[enters[:, hit].argmax(0)], near[hit] + centre[2]
