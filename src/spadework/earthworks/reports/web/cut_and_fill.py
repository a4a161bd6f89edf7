"""The depths of a design's cut and fill as a map layer: small pictures that cover just the work."""

import base64
import io

import numpy as np
import shapely
from PIL import Image

from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.volumes import cut_depths
from spadework.earthworks.reports.scales import round_down
from spadework.earthworks.reports.web.shapes import Json

CUT = "#fbe3d0", "#f7bf9d", "#ee9270", "#d9634c", "#b23a34"  # from shallow to deep
FILL = "#dceaf4", "#b3d3e8", "#80b4d8", "#4f8fc4", "#2c69a8"
TILE = 64  # pixels a side


def cut_and_fill(design: Design, most_tiles: int = 100) -> Json:
    """Red is cut and blue is fill, both below the topsoil, in bands of one round depth."""
    corners, side = _tiles(design, most_tiles)
    across = (np.arange(TILE) + 0.5) * side / TILE
    points = (corners[:, None, None] + np.stack(np.meshgrid(across, across[::-1]), axis=-1)).reshape(-1, 2)
    levels = design.at(points)
    depths, worked = cut_depths(design, levels, points).round(4), levels.feature >= 0
    if not worked.any():
        return {}
    band = round_down(max(np.percentile(np.abs(depths[worked]), 99.5) / 2, 0.05))
    rank = (np.ceil(np.abs(depths) / band - 1e-6) - 1).clip(0, len(CUT) - 1)
    # Colour 0 is clear, and then they run from the deepest fill to the deepest cut.
    index = np.where(worked, np.where(depths < 0, len(FILL) - rank, len(FILL) + 1 + rank), 0).astype(np.uint8)
    colours = "#000000", *FILL[::-1], *CUT
    images = [
        {"bounds": [*corner, *np.add(corner, side).tolist()], "image": _png(pixels, colours)}
        for corner, pixels in zip(corners.tolist(), index.reshape(-1, TILE, TILE), strict=True)
        if pixels.any()
    ]
    used = range(index[worked].min(), index.max() + 1)
    middle = len(FILL) + 1
    edges = {each: f"{abs(each - middle) * band:g}" for each in range(2, len(colours))}
    key = [{"colour": colours[each], "text": edges.get(each, "")} for each in used]
    key += [{"colour": "transparent", "text": edges.get(used.stop, "")}]
    words = "Fill (m)" * (used.start < middle), "Cut (m)" * (used.stop > middle)
    return {"images": images, "key": [{"text": words[0] or words[1]}, *key, {"text": words[0] and words[1]}]}


def _tiles(design: Design, most: int) -> tuple[np.ndarray, float]:
    """The south-west corners of the smallest squares of which a few cover the work, and their side."""
    tree, bounds = shapely.STRtree(design.extents), shapely.total_bounds(design.extents)
    corners, side = bounds[None, :2], float((bounds[2:] - bounds[:2]).max())
    while True:
        quarters = (corners[:, None] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * side / 2).reshape(-1, 2)
        boxes = shapely.box(*quarters.T, *(quarters + side / 2).T)
        kept = quarters[np.unique(tree.query(boxes, "intersects")[0])]
        if len(kept) > most:
            return corners, side
        corners, side = kept, side / 2


def _png(pixels: np.ndarray, colours: tuple[str, ...]) -> str:
    picture, data = Image.fromarray(pixels), io.BytesIO()
    picture.putpalette(bytes.fromhex("".join(colours).replace("#", "")))
    picture.save(data, "PNG", transparency=0)
    return "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()
