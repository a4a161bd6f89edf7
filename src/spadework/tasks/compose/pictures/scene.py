"""One picture of `compose`. Every part is a box, so a few lines of ray casting replace OpenGL."""

import math
from itertools import product

import mujoco
import numpy as np
from PIL import Image

TURN, TILT = math.radians(-63), math.radians(30)  # the camera's bearing and its height over the table
TOWARD = np.array([math.cos(TILT) * math.cos(TURN), math.cos(TILT) * math.sin(TURN), math.sin(TILT)])
RIGHT = np.array([-math.sin(TURN), math.cos(TURN), 0])
VIEW = np.array([RIGHT, np.cross(RIGHT, TOWARD), -TOWARD])  # to right, down and depth
CENTRE, SPAN = np.array([-0.12, 0, 0.16]), 1.1  # metres
LIGHT = np.array([0.25, -0.5, 0.83])
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_FINER = 2  # drawn this much larger, to smooth the edges

Canvas = tuple[np.ndarray, np.ndarray]  # colour and depth


class Scene:
    """What stands still is painted once."""

    def __init__(self, model: mujoco.MjModel, width: int) -> None:
        self.model, self.moves = model, model.body_weldid[model.geom_bodyid] > 0
        shape = width * 9 // 10 * _FINER, width * _FINER
        self.still = np.full((*shape, 3), 255, np.uint8), np.full(shape, np.inf, np.float32)
        mujoco.mj_kinematics(model, data := mujoco.MjData(model))
        _paint(self.still, model, data, (model.geom_type == int(mujoco.mjtGeom.mjGEOM_BOX)) & ~self.moves)

    def picture(self, data: mujoco.MjData) -> Image.Image:
        canvas = self.still[0].copy(), self.still[1].copy()
        _paint(canvas, self.model, data, self.moves)
        return Image.fromarray(canvas[0]).reduce(_FINER)


def _paint(canvas: Canvas, model: mujoco.MjModel, data: mujoco.MjData, geoms: np.ndarray) -> None:
    colour, depth = canvas
    scale, middle = depth.shape[1] / SPAN, np.array(depth.shape[::-1]) / 2
    for geom in np.flatnonzero(geoms):
        axes, size = data.geom_xmat[geom].reshape(3, 3), model.geom_size[geom]
        seen, centre = VIEW @ axes, VIEW @ (data.geom_xpos[geom] - CENTRE)
        corners = (centre + _CORNERS * size @ seen.T)[:, :2] * scale + middle
        bounds = np.clip([corners.min(0), corners.max(0) + 1], 0, 2 * middle)
        (left, top), (right, bottom) = bounds.astype(int)
        x = (np.arange(left, right) - middle[0]) / scale - centre[0]
        y = (np.arange(top, bottom) - middle[1]) / scale - centre[1]
        # Along each of the box's axes, the depths between which a ray is inside it.
        slope = np.where(np.abs(seen[2]) < 1e-6, 1e-6, seen[2])
        across, down = (
            np.outer(-row / slope, at).astype(np.float32) for row, at in zip(seen, (x, y), strict=False)
        )
        halfway = down[:, :, None] + across[:, None]
        half = np.abs(size / slope).astype(np.float32)[:, None, None]
        enters = halfway - half
        near = enters.max(0)
        window = slice(top, bottom), slice(left, right)
        hit = (near <= (halfway + half).min(0)) & (near + centre[2] < depth[window])
        shades = 0.62 + 0.42 * np.maximum(-np.sign(slope) * (LIGHT @ axes), 0)
        faces = (255 * np.outer(shades, model.geom_rgba[geom, :3])).clip(0, 255)
        colour[window][hit], depth[window][hit] = faces[enters[:, hit].argmax(0)], near[hit] + centre[2]
