"""Ground from surfaces, point files, grids, point clouds and drawings; and pipe networks."""

from spadework.earthworks.readers.ground.pipes import Pipe, Pipes, read_pipes
from spadework.earthworks.readers.ground.reading import SUFFIXES, Surveyed, read_layer_surface, read_surface
from spadework.earthworks.readers.ground.source import SurfaceSource

__all__ = [
    "SUFFIXES",
    "Pipe",
    "Pipes",
    "SurfaceSource",
    "Surveyed",
    "read_layer_surface",
    "read_pipes",
    "read_surface",
]
