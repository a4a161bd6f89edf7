"""The scores of Terenzi and Hutter (arXiv 2308.11478)."""

import math
from collections.abc import Sequence
from typing import Any

from spadework.core.statistics import describe, describe_rate
from spadework.tasks.earthworks.site import Site

WORKSPACE_AREA = 100.53  # m²: half a disc of radius 8 m, whatever the machine


def score(site: Site, *, done: bool, steps: int, travel: float, digs: int, left: int) -> dict[str, float]:
    """`travel` is in tiles, `digs` counts digs and lifts that took soil, `left` is target tiles not dug.

    The area of the job is what was left to dig at the start or, where that is nothing, the piles to move.
    """
    to_dig, targets = int(site.to_dig.sum()), int((site.target < 0).sum())
    area = (to_dig or int(site.to_move.sum()) or 1) * site.tile_size**2
    return {
        "success": bool(done),
        "path_efficiency": travel * site.tile_size / math.sqrt(area),
        "workspace_efficiency": digs * WORKSPACE_AREA / area,
        "coverage": 1 - left / targets if targets else 1.0,
        "steps": int(steps),
        "travel_m": travel * site.tile_size,
        "digs": int(digs),
    }


def summarise(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Means with 95% intervals of some sites' scores. Sp, Sw and steps are over the finished sites."""
    summary = {"episodes": len(rows), **describe_rate([row["success"] for row in rows])}
    for name in ("path_efficiency", "workspace_efficiency", "steps"):
        summary |= describe(name, [row[name] for row in rows if row["success"]])
    return summary | describe("coverage", [row["coverage"] for row in rows])
