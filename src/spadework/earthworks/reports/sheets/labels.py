"""Putting labels and dimensions on a plan where they hide least."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from spadework.earthworks.reports.sheets.paper import INK, WHITE, Box, Paper, Pen, width_of
from spadework.earthworks.reports.sheets.view import axes
from spadework.earthworks.reports.words import printable

PLATE = Pen(None, fill="#ffffffd0")
THIN = Pen(INK, 0.13)
_AROUND = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0)])
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


class Labels:
    """No label covers another, so the most needed are placed first. Places are on the paper."""

    def __init__(self, paper: Paper, box: Box) -> None:
        self.paper, self.frame = paper, box.inset(0.8).shape
        self.taken: list[shapely.Geometry] = []
        self.busy: list[shapely.Geometry] = []
        """Linework, which a label covers only for want of a better place."""

    def bubble(self, places: Any, words: str, pen: Pen, colour: str = WHITE) -> None:
        """A number in a disc, at the first of the places that is free, or else at the first."""
        places, radius = np.reshape(places, (-1, 2)), max(2.4, width_of(words, 8, True) / 2 + 0.7)
        discs = shapely.buffer(shapely.points(places), radius, quad_segs=3)
        chosen = self._best(discs, heed_lines=False) or 0
        self.taken.append(discs[chosen])
        self.paper.disc(places[chosen], radius, pen)
        self.paper.text(places[chosen], words, 8, colour, True, 0.5)

    def tag(
        self,
        at: Any,
        lines: Sequence[str],
        size: float = 7,
        colour: str = INK,
        gaps: Sequence[float] = (0, 3, 7, 12),
        bold: bool = False,
    ) -> bool:
        """Lines of text at one of these distances from a point, with a leader if that is far.

        With `bold`, the first line is. Returns whether there was room.
        """
        lines = [printable(line, 70) for line in lines]
        pitch = size * 0.41
        widths = [width_of(line, size, bold and not row) for row, line in enumerate(lines)]
        block = np.array([max(widths) + 1, pitch * len(lines) + 0.3])
        centres = np.concatenate([_AROUND * (block / 2 + gap) if gap else [(0, 0)] for gap in gaps]) + at
        plates = shapely.polygons(centres[:, None] + _CORNERS * block)
        if (chosen := self._best(plates)) is None:
            return False
        self.taken.append(plates[chosen])
        if (leader := shapely.shortest_line(plates[chosen], shapely.Point(at))).length > 2.5:
            self.paper.shape(leader, THIN._replace(edge=colour))
            self.paper.disc(at, 0.4, Pen(None, fill=colour))
            self.busy.append(leader)
        self.paper.shape(plates[chosen], PLATE)
        for row, line in enumerate(lines):
            place = centres[chosen] + (0, pitch * ((len(lines) - 1) / 2 - row))
            self.paper.text(place, line, size, colour, bold and not row, 0.5)
        return True

    def dimension(self, start: np.ndarray, end: np.ndarray, words: str, offsets: Sequence[float]) -> bool:
        """Between two points, at one of these distances to their right. Returns whether there was room."""
        turn, width = math.atan2(*(end - start)[::-1]), width_of(words, 7.5) + 1
        if math.dist(start, end) < width:
            return False
        along, right = axes(turn)[:, 0], -axes(turn)[:, 1]
        upright = (turn + math.radians(89)) % math.pi - math.radians(89)  # read from below or the right
        tried = [(offset, share) for offset in offsets for share in (0.5, 0.3, 0.7)]
        centres = np.array([start + (end - start) * share + right * offset for offset, share in tried])
        centres += axes(upright)[:, 1] * 1.7
        plates = shapely.polygons(centres[:, None] + _CORNERS * (width, 2.8) @ axes(upright).T)
        lines = shapely.linestrings([(start + right * offset, end + right * offset) for offset, _ in tried])
        free = ~self._hits(lines, self.taken) & shapely.covers(self.frame, lines)
        if (chosen := self._best(plates, free)) is None:
            return False
        offset = tried[chosen][0]
        out, tick = right * math.copysign(1, offset), (along + right) * 0.7
        for point in (start, end):
            self.paper.line([point + out * 0.8, point + out * (abs(offset) + 1.2)], THIN)
            self.paper.line([point + right * offset - tick, point + right * offset + tick], Pen(INK, 0.3))
        self.paper.shape(lines[chosen], THIN)
        self.paper.shape(plates[chosen], PLATE)
        self.paper.text(centres[chosen], words, 7.5, align=0.5, angle=math.degrees(upright))
        self.taken.append(plates[chosen])
        self.busy.append(lines[chosen])
        return True

    def _best(self, shapes: np.ndarray, allowed: Any = True, heed_lines: bool = True) -> int | None:
        """The first that is free of labels and linework, or else the first that is free of labels."""
        free = allowed & shapely.covers(self.frame, shapes) & ~self._hits(shapes, self.taken)
        clear = free & ~self._hits(shapes, self.busy) if heed_lines else free
        return int(clear.argmax() if clear.any() else free.argmax()) if free.any() else None

    @staticmethod
    def _hits(shapes: np.ndarray, others: list[shapely.Geometry]) -> np.ndarray:
        hit = shapely.STRtree(shapes).query(np.array(others, object), "intersects")[1]
        return np.isin(np.arange(len(shapes)), hit)
