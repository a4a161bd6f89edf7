"""The ground that plant may use."""

import shapely

from spadework.earthworks.model.job import Job

GATE_MARGIN = 1.5  # metres on each side of the widest vehicle


def working_area(job: Job) -> shapely.Geometry:
    """The surveyed ground within the boundary."""
    boundary, surveyed = job.site.boundary, job.ground.outline
    assert boundary is not None
    return boundary if surveyed is None or surveyed.covers(boundary) else boundary.intersection(surveyed)


def driving_area(job: Job) -> shapely.Geometry:
    """The working area, and the opening at the gate through which vehicles enter it."""
    area, vehicles = working_area(job), [*job.plant.excavators, job.carrier, job.trucks]
    way_in = shapely.shortest_line(shapely.Point(job.site.gate), area)
    return area.union(way_in.buffer(max(each.width for each in vehicles if each) / 2 + GATE_MARGIN))
