"""Drawing on a sheet of paper, in inches from its top left corner.

Artists go straight onto the figure: Matplotlib's axes would cost more to set up than all the drawing.
"""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D, Transform
from PIL import Image

from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.steps import Step, centres
from spadework.earthworks.reports.views import View

_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


class _Tiles(Artist):
    """An image with sharp pixels, at a fraction of the cost of Matplotlib's resampled ones."""

    def __init__(self, colours: np.ndarray, inches: Transform, box: tuple[float, ...]) -> None:
        super().__init__()
        self.image, self.inches, self.box = Image.fromarray(colours).convert("RGBA"), inches, box

    def draw(self, renderer: RendererBase) -> None:
        x, y, width, height = self.box
        (left, bottom), (right, top) = self.inches.transform([(x, y + height), (x + width, y)])
        size, context = (right - left, top - bottom), renderer.new_gc()
        if renderer.option_scale_image():  # a PDF: whole pixels a tile, enough that no viewer blurs them
            zoom = math.ceil(1.5 * size[0] / self.image.width)
            pixels, stretch = np.multiply(self.image.size, zoom), [Affine2D().scale(*size)]
        else:
            pixels, stretch = np.round(size).astype(int), []
        image = self.image.resize(tuple(pixels), Image.Resampling.NEAREST)
        renderer.draw_image(context, left, bottom, np.array(image)[::-1], *stretch)
        context.restore()


class Sheet:
    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure((width, height), facecolor="white")
        self.inches = Affine2D().scale(1, -1).translate(0, height) + self.figure.dpi_scale_trans

    def text(
        self,
        x: float,
        y: float,
        words: str,
        size: float,
        colour: str = palette.INK,
        bold: bool = False,
        align: str = "left",
    ) -> None:
        self.figure.text(
            x,
            y,
            words,
            size=size,
            color=colour,
            weight="bold" if bold else "normal",
            ha=align,
            va="top",
            transform=self.inches,
            parse_math=False,
            linespacing=1.3,
        )

    def polygon(self, points: np.ndarray, fill: str, edge: str = palette.INK) -> None:
        self.figure.add_artist(
            Polygon(points, facecolor=fill, edgecolor=edge, linewidth=0.4, transform=self.inches)
        )

    def line(self, points: np.ndarray, colour: str, width: float) -> None:
        self.figure.add_artist(
            Line2D(*points.T, color=colour, linewidth=width, solid_capstyle="butt", transform=self.inches)
        )

    def key(self, x: float, y: float, colours: dict[str, str]) -> None:
        for label, colour in colours.items():
            self.polygon(_SQUARE * 0.09 + (x, y), colour)
            self.text(x + 0.12, y, label, 6.5)
            x += 0.24 + 0.048 * len(label)


class Panel:
    """A view of the site, to scale, as large as fits in a box."""

    def __init__(
        self, sheet: Sheet, x: float, y: float, width: float, height: float, view: View, plan: Plan
    ) -> None:
        self.sheet, self.x, self.y, self.view, self.plan = sheet, x, y, view, plan
        self.scale = min(width / view.width, height / view.height)
        self.width, self.height = view.width * self.scale, view.height * self.scale

    def image(self, colours: np.ndarray) -> None:
        """[rows, cols, 3] bytes for the whole site."""
        col, row, cols, rows = (round(metres / self.plan.site.tile_size) for metres in self.view)
        tiles = colours[row : row + rows, col : col + cols]
        self.sheet.figure.add_artist(
            _Tiles(tiles, self.sheet.inches, (self.x, self.y, self.width, self.height))
        )
        self.sheet.polygon(_SQUARE * (self.width, self.height) + (self.x, self.y), "none", palette.MUTED)

    def line(self, points: np.ndarray, colour: str, width: float = 0.8) -> None:
        self.sheet.line(self._inches(points), colour, width)

    def machine(self, step: Step) -> None:
        machine, centre = self.plan.machine, centres(self.plan, np.array([step.tile]))[0]
        ahead, aside, arm = (
            np.array([np.sin(b), -np.cos(b)]) for b in np.radians([step.tracks, step.tracks + 90, step.arm])
        )
        outline = (_SQUARE - 0.5) @ np.array([ahead * machine.length, aside * machine.width])
        self.sheet.polygon(self._inches(centre + outline), palette.MACHINE)
        self.line(np.array([centre, centre + arm * machine.length]), palette.INK, 1)

    def scale_bar(self) -> None:
        x, y = self.x + 0.06, self.y + self.height - 0.06
        self.sheet.polygon(
            _SQUARE * (max(self.view.bar * self.scale, 0.62) + 0.04, 0.17) + (x - 0.02, y - 0.14),
            "#ffffffcc",
            "none",
        )
        self.sheet.line(np.array([(x, y), (x + self.view.bar * self.scale, y)]), palette.INK, 1.5)
        self.sheet.text(x, y - 0.12, f"{self.view.bar:g} m   N ↑", 6)

    def _inches(self, points: np.ndarray) -> np.ndarray:
        return (points - self.view[:2]) * self.scale + (self.x, self.y)
