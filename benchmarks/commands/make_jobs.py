"""Write jobs as a user would have them, each also at ten times its size: estates, and roads through hills."""

from pathlib import Path

import ezdxf
import numpy as np

RATES = "rates: {currency: GBP, excavator_day: 420, dumper_day: 140, truck_day: 500, delivery: 300}"
ESTATE = """\
drawing: estate.dxf
ground: {file: survey.csv}
site: {boundary: BOUNDARY, obstacles: TREES, gate: [0, 15]}
work:
  - {name: Footings, trench: FOOTINGS, width: 0.6, depth: 1.0, sides: vertical}
  - {name: Soakaways, pit: SOAKAWAYS, depth: 1.8, sides: shored}
plant: {excavators: [8t]}
spoil: {to: truck}
trucks: {count: 2, payload: 6, body: 3, length: 4.4, width: 2.2, round_trip_minutes: 10}
"""
ROAD = """\
ground: {file: survey.csv}
site: {gate: [0, 25]}
work: [{name: Road, surface: {file: design.csv}, sides: 1.5, fill_sides: 2}]
plant: {excavators: [21t]}
spoil: {to: truck}
trucks: {count: 6, payload: 28, body: 17, round_trip_minutes: 10}
"""


def save(path, x, y, z):
    np.savetxt(path, np.column_stack([x, y, z]), "%.3f", ",", header="E,N,Z", comments="")


def box(x, y, width, length):
    return [(x, y), (x + width, y), (x + width, y + length), (x, y + length)]


def estate(folder, houses, rng):
    """With 2,000 survey points to a house, and a later survey in which half of the soakaways are dug."""
    across = round(houses**0.5)
    size = np.array([25 * across + 30, 32 * -(-houses // across) + 30])
    drawing = ezdxf.new(units=6)
    space = drawing.modelspace()
    space.add_lwpolyline(box(0, 0, *size), close=True, dxfattribs={"layer": "BOUNDARY"})
    x, y = rng.uniform(-10, size + 10, (2000 * houses, 2)).T
    level, dug = 50 + x / 40 + 0.3 * np.sin(x / 17) * np.cos(y / 13), np.zeros(len(x), bool)
    for house in range(houses):
        west, south = 20 + 25 * (house % across), 20 + 32 * (house // across)
        walls = box(west, south, *rng.uniform([8, 10], [11, 13]))
        space.add_lwpolyline(walls, close=True, dxfattribs={"layer": "FOOTINGS"})
        space.add_lwpolyline(box(west, south + 18, 3, 3), close=True, dxfattribs={"layer": "SOAKAWAYS"})
        space.add_circle((west + 16, south + 22), 1, dxfattribs={"layer": "TREES"})
        dug |= (house % 2 == 0) & (abs(x - west - 1.5) < 1.5) & (abs(y - south - 19.5) < 1.5)
    drawing.saveas(folder / "estate.dxf")
    save(folder / "survey.csv", x, y, level)
    save(folder / "later.csv", x, y, level - 1.8 * dug)
    (folder / "job.yaml").write_text(ESTATE + RATES)


def road(folder, length, rng):
    x, y = rng.uniform([-15, -5], [length + 45, 55], (20 * length, 2)).T
    hills = ((x - 20) / 30).clip(0, 1) * (0.3 + 0.6 * np.sin(x / 27) * np.cos(y / 45))
    save(folder / "survey.csv", x, y, 50 + hills)
    x, y = np.meshgrid(np.arange(15, length + 16, 5.0), 25 + np.array([-8, -7, -5.5, 5.5, 7, 8]))
    save(folder / "design.csv", x.ravel(), y.ravel(), 50 - 0.5 * (abs(y.ravel() - 25) == 7))
    (folder / "job.yaml").write_text(ROAD + RATES)


if __name__ == "__main__":
    for make, size in (estate, 5), (estate, 50), (road, 150), (road, 1500):
        (folder := Path(f"{make.__name__}{size}")).mkdir()
        make(folder, size, np.random.default_rng(size))
