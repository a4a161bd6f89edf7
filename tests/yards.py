"""Small sites made by hand, for the tests of plans and of the planner."""

import numpy as np
import shapely

from spadework.earthworks.grid.clearances import Clearances
from spadework.earthworks.grid.site import Site
from spadework.earthworks.grid.source_drawing import Shape, SourceDrawing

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


def survey(utility=None, depth=1.0, **clearances):
    """`utility` is a line of (row, col) tile centres."""
    shapes = ()
    if utility:
        line = shapely.LineString((np.array(utility)[:, ::-1] + 0.5) * TILE)
        shapes = (Shape(role="utility", wkt=line.wkt),)
    return SourceDrawing(depth=depth, shapes=shapes, clearances=Clearances(**clearances), origin=(1000.0, 5000.0))
