"""A task's MuJoCo model, made of boxes. Of the robot, only the fingers collide.

`qpos` holds the robot's three joints, the wrist, the two fingers, and then the object's pose.
"""

from functools import cache
from typing import Any

import mujoco

from spadework.tasks.compose.sim import layout as at
from spadework.tasks.compose.sim.robots import DIAGONAL, LINK

SUBSTEPS, TIMESTEP = 8, 0.00625  # 20 decisions a second
FINGERS, OBJECT = slice(4, 6), slice(6, 13)
OBJECT_MASS = 0.05
ARM = 0.34  # the height of the links, above the tallest wall
_PAINT = {
    "table": "0.87 0.85 0.80",
    "frame": "0.55 0.58 0.63",
    "arm": "0.20 0.42 0.70",
    "finger": "0.17 0.19 0.23",
    "object": "0.92 0.45 0.13",
    "wall": "0.72 0.36 0.36",
    "goal": "0.33 0.64 0.42",
}
_HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)
_SLIDE, _SHOULDER, _ELBOW = 'kp="1500" kv="70"', 'kp="300" kv="15"', 'kp="150" kv="7"'


@cache
def model_of(task: str) -> mujoco.MjModel:
    robot, shape, obstacle, objective = task.split("_")
    stand, first, second, end, gains = _arm(robot)
    hinges = {"Polar": ["first"], "Scara": ["first", "second"]}.get(robot, [])
    yaw = "".join(f'<joint joint="{name}" coef="1"/>' for name in [*hinges, "wrist"])
    solid = 'contype="1" conaffinity="1"'
    finger = 'contype="0" conaffinity="1" friction="1.5 0.02" condim="4" priority="1"'
    fingers = "".join(
        f'<body gravcomp="1">{_mass(0.05)}'
        f'<joint name="{name}" type="slide" axis="0 {side} 0" range="0 {at.FINGER_TRAVEL}" armature="0.1"/>'
        + _box((0, side * 0.004, 0.019), (0.01, 0.004, 0.025), "finger", f'name="{name}" {finger}')
        + "</body>"
        for name, side in (("left", 1), ("right", -1))
    )
    density = OBJECT_MASS / sum(8 * x * y * z for _, (x, y, z) in at.SHAPES[shape].boxes)
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <compiler angle="radian"/>
      <size memory="512K"/>
      <option timestep="{TIMESTEP}" integrator="implicitfast" cone="elliptic" impratio="10" tolerance="1e-5">
        <flag autoreset="disable" sensor="disable" midphase="disable"/>
      </option>
      <default>
        <geom type="box" contype="0" conaffinity="0" friction="0.5" solref="0.0125" solimp="0.95 0.99 0.001"/>
      </default>
      <worldbody>
        <geom type="plane" size="1 1 1" {solid}/>
        {_box((-0.12, 0, -0.012), (0.42, 0.33, 0.01), "table")}
        {"".join(_box(*box, "wall", solid) for box in _obstacle(obstacle))}
        {"".join(_box(*box, "goal", solid * (objective != "Push")) for box in _fixture(objective))}
        <body pos="{at.BASE[0]} {at.BASE[1]} {ARM}">{stand}
          <body gravcomp="1">{first}
            <body gravcomp="1" {second}
              <body gravcomp="1" pos="{end} 0 {-ARM}">{_mass(0.5)}
                <joint name="lift" type="slide" axis="0 0 1" range="0 {at.CEILING}"/>
                {_box((0, 0, 0.24), (0.009, 0.009, 0.18), "frame")}
                <body gravcomp="1">{_mass(0.2)}
                  <joint name="wrist" axis="0 0 1" armature="0.005"/>
                  <site name="hand"/>
                  {_box((0, 0, 0.053), (0.014, 0.055, 0.009), "arm")}{fingers}
                </body>
              </body>
            </body>
          </body>
        </body>
        <body name="object"><freejoint/>
          {"".join(_box(*box, "object", f'{solid} density="{density}"') for box in at.SHAPES[shape].boxes)}
        </body>
      </worldbody>
      <tendon><fixed name="yaw">{yaw}</fixed></tendon>
      <actuator>
        <position joint="first" {gains[0]}/><position joint="second" {gains[1]}/>
        <position joint="lift" {_SLIDE}/>
        <position tendon="yaw" kp="50" kv="1"/>
        <position joint="left" kp="300" kv="20" ctrlrange="-0.01 {at.FINGER_TRAVEL}"/>
        <position joint="right" kp="300" kv="20" ctrlrange="-0.01 {at.FINGER_TRAVEL}"/>
      </actuator>
    </mujoco>""")


def set_pose(model: mujoco.MjModel, data: mujoco.MjData, joints: Any, fingers: Any, thing: Any) -> None:
    """Put everything in its place, with the wrist at zero yaw."""
    turned = sum(angle for angle, kind in zip(joints[:2], model.jnt_type, strict=False) if kind == _HINGE)
    data.qpos[:] = *joints, -turned, *fingers, *thing
    mujoco.mj_kinematics(model, data)


def _arm(robot: str) -> tuple[str, str, str, float, tuple[str, str]]:
    """The stand, the insides of two nested bodies, how far along the second the hand hangs, and the gains."""
    stand = _box((0, 0, -ARM / 2), (0.025, 0.025, ARM / 2), "frame")
    carriage = _box((0, 0, 0), (0.022, 0.022, 0.022), "arm")
    if robot == "Scara":
        link = _mass(0.5, LINK / 2) + _box((LINK / 2, 0, 0), (LINK / 2 + 0.018, 0.018, 0.012), "arm")
        first = f'<joint name="first" axis="0 0 1" range="-2.5 1"/>{link}'
        second = f'pos="{LINK} 0 0"><joint name="second" axis="0 0 1" range="0.2 2.8"/>{link}'
        return stand, first, second, LINK, (_SHOULDER, _ELBOW)
    if robot == "Polar":
        first = '<joint name="first" axis="0 0 1" range="-1 1"/>' + _mass(0.5, 0.2)
        first += _box((0.33, 0, 0), (0.36, 0.012, 0.012), "arm")
        second = f'><joint name="second" type="slide" axis="1 0 0" range="0.1 0.7"/>{_mass(0.3)}{carriage}'
        return stand, first, second, 0, (_SHOULDER, _SLIDE)
    turned = robot == "Diagonal"
    cos, sin = (DIAGONAL, DIAGONAL) if turned else (1, 0)
    across = (-0.7, 0) if turned else (-0.3, 0.3)
    turn = f'xyaxes="{cos} {sin} 0 {-sin} {cos} 0"'
    stand += _box((0.33 * cos, 0.33 * sin, 0.024), (0.36, 0.012, 0.012), "frame", turn)
    middle = sum(across) / 2
    first = f'<joint name="first" type="slide" axis="{cos} {sin} 0" range="-0.05 0.7"/>{_mass(0.3)}'
    first += _box((-middle * sin, middle * cos, 0), (0.012, across[1] - middle, 0.012), "arm", turn)
    second = f'><joint name="second" type="slide" axis="{-sin} {cos} 0" range="{across[0]} {across[1]}"/>'
    return stand, first, second + _mass(0.3) + carriage, 0, (_SLIDE, _SLIDE)


def _obstacle(name: str) -> list[at.Box]:
    def wall(x: tuple[float, float], y: tuple[float, float], top: float) -> at.Box:
        return (sum(x) / 2, sum(y) / 2, top / 2), ((x[1] - x[0]) / 2, (y[1] - y[0]) / 2, top / 2)

    x = at.OBJECT_WALL_X - at.WALL, at.OBJECT_WALL_X + at.WALL
    y = at.GOAL_WALL_Y - at.WALL, at.GOAL_WALL_Y + at.WALL
    sides = (-0.33, at.DOOR_Y - at.DOOR_WIDTH), (at.DOOR_Y + at.DOOR_WIDTH, 0.33)
    return {
        "None": [],
        "ObjectWall": [wall(x, (-0.33, 0.33), at.OBJECT_WALL_TOP)],
        "ObjectDoor": [wall(x, side, at.DOOR_TOP) for side in sides],
        "GoalWall": [wall((at.GOAL_WALL_X, 0.3), y, at.GOAL_WALL_TOP)],
    }[name]


def _fixture(objective: str) -> list[at.Box]:
    (x, y), side, half = at.GOAL, at.FIXTURE, at.FIXTURE_TOP[objective] / 2
    if objective == "Push":
        return [((x, y, -0.001), (0.03, 0.03, 0.001))]
    if objective == "Shelf":
        return [((x, y, half), (side, side, half))]
    rims = [((x + shift, y, half), (at.WALL, side + at.WALL, half)) for shift in (-side, side)]
    return rims + [((x, y + shift, half), (side - at.WALL, at.WALL, half)) for shift in (-side, side)]


def _box(centre: tuple[float, ...], size: tuple[float, ...], paint: str, more: str = "") -> str:
    position, extent = (" ".join(map(str, values)) for values in (centre, size))
    return f'<geom pos="{position}" size="{extent}" rgba="{_PAINT[paint]} 1" {more}/>'


def _mass(kilograms: float, x: float = 0) -> str:
    inertia = kilograms * 0.002
    return f'<inertial pos="{x} 0 0" mass="{kilograms}" diaginertia="{inertia} {inertia} {inertia}"/>'
