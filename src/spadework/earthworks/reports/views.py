"""Which part of the site a map shows, and which labels have room on it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

ASPECT = 1.4  # of every map
LABEL_HEIGHT = 19  # pixels


class View(NamedTuple):
    """The middle of a map in the job's grid, and its width in metres."""

    x: float
    y: float
    width: float

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        across, up = self.width / 2, self.width / ASPECT / 2
        return self.x - across, self.y - up, self.x + across, self.y + up

    @property
    def bar(self) -> float:
        """The length of its scale bar."""
        return round_down(self.width / 4)


class Label(NamedTuple):
    kind: str
    text: str
    place: Sequence[float]
    room: float = 0.0
    """It is shown on maps with fewer metres to a pixel than this."""


def round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(value))
    return float(max(step * power for step in (1, 2, 5) if step * power <= value * (1 + 1e-9)))


def view_of(shapes: Iterable[shapely.Geometry], margin: float = 0.0) -> View:
    west, south, east, north = shapely.total_bounds(list(shapes)).tolist()
    width = max(east - west + 2 * margin, (north - south + 2 * margin) * ASPECT, 1)
    return View((west + east) / 2, (south + north) / 2, 1.07 * width)


def with_room(labels: list[Label]) -> list[Label]:
    """Each label gives way, as the map's scale falls, to those before it."""
    places = np.array([label.place for label in labels])
    widths = np.array([max(7 * len(label.text) + 6, LABEL_HEIGHT) for label in labels])
    fitted = []
    for index, label in enumerate(labels):
        across, up = np.abs(places[:index] - places[index]).T
        apart = np.maximum(2 * across / (widths[:index] + widths[index]), up / LABEL_HEIGHT)
        fitted.append(label._replace(room=float(apart.min(initial=1e6))))
    return fitted
