"""Small sites made by hand, for the tests of plans and of the planner."""

import numpy as np

from spadework.earthworks.grid.site import Site
from spadework.earthworks.grid.source_drawing import SourceDrawing

TILE = 0.6875


def yard(dig=(), *, shape=(48, 48), walls=(), no_dump=(), zone=(), piles=(), start=(24, 20, 0, 0), **more):
    """Each of the lists holds indices such as `np.s_[2:5, 7]`; `piles` pairs them with heights."""
    target, obstacles, dumpable, heights = np.zeros(shape), np.zeros(shape), np.ones(shape), np.zeros(shape)
    for layer, places, value in (
        (target, zone, 1),
        (target, dig, -1),
        (obstacles, walls, 1),
        (dumpable, no_dump, 0),
    ):
        for place in places:
            layer[place] = value
    for place, height in piles:
        heights[place] = height
    return Site(target, obstacles, dumpable, heights, start=start, **more)


def drawing(**more):
    """A record of a drawing in which the site's north-west corner is at (1000, 5000)."""
    return SourceDrawing(origin=(1000.0, 5000.0), **more)
