"""Painting a site's ground, with light from the top left so that pits sink and piles stand up."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from spadework.earthworks.grid.site import Site
from spadework.earthworks.reports.pictures import palette

Window = tuple[slice, slice]
WHOLE: Window = (slice(None), slice(None))

GROUND, DUMP_ZONE, NO_DUMP, TO_DIG, DUG, OBSTACLE, PILE = range(7)  # a pile's kind goes up with its height
COLOURS = (
    *(palette.GROUND, palette.DUMP_ZONE, palette.NO_DUMP, palette.TO_DIG, palette.DUG, palette.OBSTACLE),
    *(palette.pile_colour(height) for height in range(1, palette.PILE_TOP + 1)),
)
_LEVELS = np.array([0, 0, 0, 0, -1, palette.PILE_TOP + 1, *range(1, palette.PILE_TOP + 1)], np.int8)
_SHADES = ((palette.INK, 0.0), (palette.INK, 0.24), ("#ffffff", 0.2))  # plain, in shadow, lit


class Terrain:
    """A window on a site, scaled to fit a square of `size` pixels."""

    def __init__(self, site: Site, size: int, window: Window = WHOLE) -> None:
        self.window = window
        self.origin = complex(window[1].start or 0, window[0].start or 0)
        target = site.target[window]
        self.flat = np.select(
            [site.obstacles[window], target < 0, ~site.dumpable[window], target > 0],
            [OBSTACLE, TO_DIG, NO_DUMP, DUMP_ZONE],
            GROUND,
        ).astype(np.uint8)
        zoom = size / max(target.shape)
        self.zoom: float = math.floor(zoom) if zoom >= 6 else zoom  # pixels a tile
        self.size = max(1, round(target.shape[1] * self.zoom)), max(1, round(target.shape[0] * self.zoom))
        self.fine = math.ceil(self.zoom)
        rows, cols = (np.arange(side * self.fine, dtype=np.int16) for side in target.shape)
        self.stripes = (rows[:, None] + cols) % 8 < 2

    def point(self, row: float, col: float) -> complex:
        """The centre of a tile in pixels, as x + iy."""
        return (complex(col + 0.5, row + 0.5) - self.origin) * self.zoom

    def paint(self, heights: np.ndarray) -> Image.Image:
        """The ground when the whole site has these heights."""
        heights, kinds = heights[self.window], self.flat.copy()
        kinds[heights < 0] = DUG
        piled = heights > 0
        kinds[piled] = PILE - 1 + np.minimum(heights[piled], palette.PILE_TOP)
        kinds, levels = self._enlarge(kinds), self._enlarge(_LEVELS[kinds])
        colours = kinds * np.uint8(len(_SHADES))
        lit = (kinds == NO_DUMP) & self.stripes
        if self.fine > 1:
            edge = max(1, round(self.fine * 0.4))
            shadow = np.zeros_like(lit)
            shadow[edge:, edge:] = levels[:-edge, :-edge] > levels[edge:, edge:]
            lit[1:, 1:] |= (levels[1:, 1:] > levels[:-1, :-1]) & (levels[1:, 1:] > 0)
            colours += shadow
            lit &= ~shadow
        image = Image.fromarray(colours + lit * np.uint8(2))
        image.putpalette(b"".join(palette.rgb(colour).tobytes() for colour in shaded_colours()))
        return image.convert("RGB").resize(self.size, Image.Resampling.BOX)

    def _enlarge(self, tiles: np.ndarray) -> np.ndarray:
        return tiles.repeat(self.fine, axis=1).repeat(self.fine, axis=0)


@cache
def shaded_colours() -> Sequence[str]:
    """Every colour that `paint` uses, before scaling."""
    return [palette.blend(colour, *shade) for colour in COLOURS for shade in _SHADES]
