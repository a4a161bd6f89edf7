"""Terra's plan JSON, `schema_version` 2: pairs of a dig and its dump, each with masks of the whole site."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spadework.core.errors import InputError
from spadework.earthworks.grid.geometry import HEADINGS, WHEEL_STEP, geometry
from spadework.earthworks.grid.plans.plan import BENCHMARK_NOTICE, Plan, Waypoint
from spadework.earthworks.grid.sites.terra_metadata import centred_origin
from spadework.earthworks.model.frame import METRES
from spadework.earthworks.reports.protect import stamp
from spadework.earthworks.reports.report import Report
from spadework.earthworks.reports.statement import notes

MAX_BYTES = 2**31
EXCAVATOR = {"agent_index": 0, "agent_type": 0}


def write(report: Report, path: Path) -> None:
    """Waypoints are streamed, since their masks take about 8 bytes a tile each."""
    assert report.grid is not None
    plan = report.grid.plan
    waypoints, heights = plan.waypoints, plan.site.heights.copy()
    if (size := 8 * heights.size * len(waypoints)) > MAX_BYTES:
        raise InputError(
            f"in Terra's format this plan takes {size / 2**30:.1f} GB; the limit is {MAX_BYTES >> 30} GB"
        )
    paired = len(waypoints) // 2 * 2  # work alternates between loading and dumping
    head = {
        "schema_version": 2,
        "source_map_frame_id": "map",
        "alignment": _alignment(plan),
        "metadata": {
            **_verdict(report),
            "pos_base_convention": "tile_corner",
            "raw_waypoints": len(waypoints),
            "paired_load_unload_pairs": paired // 2,
            "schema_v2_waypoints": paired,
            "unpaired_load_waypoints": [_unpaired(paired, each) for each in waypoints[paired:]],
            "unpaired_unload_waypoints": [],
        },
    }
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head)[:-1] + ', "waypoints": [')
        for index, waypoint in enumerate(waypoints[:paired]):
            before = heights.copy()
            heights[tuple(waypoint.tiles.T)] += waypoint.change
            masks = _masks(plan, waypoint, before, heights)
            fields = json.dumps(_fields(waypoint, load=waypoints[index // 2 * 2]))[:-1]
            file.write(",\n" if index else "\n")
            file.write(fields + "".join(f', "{name}": {_nested(mask)}' for name, mask in masks.items()) + "}")
        file.write("\n]}\n")


def _verdict(report: Report) -> dict[str, Any]:
    return {
        "generator": stamp("terra"),
        "notice": BENCHMARK_NOTICE,
        "verdict": report.headline,
        "ok": report.verdict.ok,
        "complete": report.verdict.complete,
        "notes": list(map(str, notes(report))),
    }


def _alignment(plan: Plan) -> dict[str, Any]:
    """The origin is the outer corner of tile (0, 0).

    Plan x is the row and y the column, so on a drawing x points south: a quarter turn clockwise.
    """
    site, survey = plan.site, plan.site.survey
    origin, yaw = centred_origin(site.shape, site.tile_size), 0.0
    if survey and survey.units != "degrees":
        origin = np.array(survey.origin) * METRES[survey.units]
        yaw = math.atan2(-survey.north[1], -survey.north[0])
    return {
        "meters_per_tile": site.tile_size,
        "origin_map_xy_m": origin.tolist(),
        "yaw_map_from_plan_rad": yaw,
    }


def _fields(waypoint: Waypoint, load: Waypoint) -> dict[str, Any]:
    row, col, base, cabin, wheel = waypoint.pose
    return {
        "step": waypoint.step,
        **EXCAVATOR,
        "workspace_type": "excavate" if load.kind == "dig" else "collect_dumped_soil",
        "agent_state": {
            "pos_base": [row + 0.5, col + 0.5],
            "angle_base_rad": _angle(base),
            "angle_cabin_rad": _angle(cabin),
            "wheel_angle_rad": wheel * WHEEL_STEP,
            "loaded": waypoint.load_after > 0,
        },
    }


def _unpaired(index: int, waypoint: Waypoint) -> dict[str, Any]:
    dig_type = "dig_new_soil" if waypoint.kind == "dig" else "lift_dug_dirt"
    return {
        "source_index": index,
        "step": waypoint.step,
        "reason": "end_without_unload",
        **EXCAVATOR,
        "dig_type": dig_type,
    }


def _angle(index: int) -> float:
    return math.radians((index * 360 // HEADINGS + 90 + 180) % 360 - 180)


def _masks(plan: Plan, waypoint: Waypoint, before: np.ndarray, after: np.ndarray) -> dict[str, np.ndarray]:
    site, tables = plan.site, geometry(plan.machine, plan.site.tile_size)
    row, col, base, cabin, _ = waypoint.pose
    if waypoint.kind == "dig":
        modified = before != after
    else:
        dug = before < 0
        if waypoint.kind == "dump":
            dug = np.logical_or.reduce(sliding_window_view(np.pad(dug, 1), site.shape), axis=(0, 1))
        modified = _mask(site.shape, tables.sectors[(base + cabin) % HEADINGS] + (row, col))
        modified &= ~site.obstacles & ~dug
    under = _mask(site.shape, tables.footprints[base] + (row, col))
    return {
        "traversability_mask": np.where(under, -1, site.obstacles | (before != 0)),
        "terrain_modification_mask": modified,
        "dug_mask": after < 0,
        "dump_mask": after > 0,
    }


def _mask(shape: tuple[int, int], tiles: np.ndarray) -> np.ndarray:
    mask = np.zeros(shape, bool)
    mask[tuple(tiles[((tiles >= 0) & (tiles < shape)).all(axis=1)].T)] = True
    return mask


def _nested(mask: np.ndarray) -> str:
    """JSON lists of -1, 0 and 1, made without a Python object for each tile."""
    text = np.full((mask.shape[0], 2 * mask.shape[1]), ord(","), np.uint8)
    text[:, ::2] = mask + ord("0")  # -1 becomes "/"
    text[:, -1] = ord("\n")
    return "[[" + text.tobytes()[:-1].decode().replace("\n", "],[").replace("/", "-1") + "]]"
