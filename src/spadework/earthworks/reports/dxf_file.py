"""The plan as a DXF to lay over the drawing: same coordinates, same units, layers of its own."""

import math
from pathlib import Path

import ezdxf
from ezdxf import zoom
from ezdxf.enums import TextEntityAlignment

from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.readers.drawings.dxf import INSUNITS
from spadework.earthworks.reports import STAMP
from spadework.earthworks.reports.layers import MapFeature, map_features
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.shapes import lines_of
from spadework.earthworks.reports.steps import survey_of

LAYERS = {  # name, colour, and the nearest of the numbered colours for programs that know only those
    "route": ("PLAN_ROUTE", palette.ROUTE, 6),
    "start": ("PLAN_START", palette.GOOD, 3),
    "station": ("PLAN_STATIONS", palette.ROUTE, 6),
    "dig": ("PLAN_DIGS", palette.DUG, 5),
    "lift": ("PLAN_LIFTS", palette.SECTOR, 4),
    "dump": ("PLAN_DUMPS", palette.PILE_LOW, 2),
    "pile": ("PLAN_PILES", palette.AXIS, 30),
    "left": ("PLAN_LEFT", palette.BAD, 1),
}
TEXT_HEIGHT = 0.5  # metres


def write(plan: Plan, path: Path) -> None:
    survey = survey_of(plan)
    units = next((code for code, name in INSUNITS.items() if name == survey.units), 0)
    document = ezdxf.new("R2010")
    document.header["$INSUNITS"] = units
    document.header.custom_vars.append("generator", STAMP)
    for name, colour, number in LAYERS.values():
        document.layers.add(name, color=number, true_color=int(colour[1:], 16))
    space, height = document.modelspace(), TEXT_HEIGHT * math.hypot(*survey.north)
    for feature in map_features(plan):
        style = {"layer": LAYERS[feature.kind][0]}
        for points, ring in lines_of(feature.geometry):
            if len(points) == 1:
                space.add_point(points[0], dxfattribs=style)
                space.add_circle(points[0], 1.2 * height, dxfattribs=style)
            else:
                space.add_lwpolyline(points.tolist(), close=ring, dxfattribs=style)
        if label := _label(feature):
            text = space.add_text(label, height=height, dxfattribs=style)
            text.set_placement(
                feature.geometry.point_on_surface().coords[0], align=TextEntityAlignment.MIDDLE_CENTER
            )
    zoom.window(
        space, *survey.to_drawing([(0, 0), [side * plan.site.tile_size for side in plan.site.shape[::-1]]])
    )
    document.saveas(path)


def _label(feature: MapFeature) -> str:
    patterns = {
        "start": "S",
        "station": "{station}",
        "dig": "step {step}",
        "lift": "step {step}",
        "pile": "{volume_m3:.1f} m3, {height_m:.2f} m high",
        "left": "{reason}",
    }
    return " ".join(patterns.get(feature.kind, "").format(**feature.properties).split())
