"""Seconds and peak memory to read large surveys and to look up levels. Run it on an idle machine.

landxml   two surfaces of a million faces each
points    a point file of a million points
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from spadework.earthworks.readers.ground import read_surface

CORNER = np.array([21_530_000, 6_782_000])


def shots(side: int, seed: int) -> np.ndarray:
    """Rolling ground on a rough grid of 1 m."""
    plan = np.argwhere(np.ones((side, side))) + np.random.default_rng(seed).uniform(-0.2, 0.2, (side**2, 2))
    return np.column_stack([plan + CORNER, 20 + np.sin(plan[:, 0] / 50 + seed)])


def write_landxml(path: Path, seed: int, side: int = 708) -> Path:
    ids = np.arange(1, side**2 + 1)
    first = ids.reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    faces = (first + np.array([(0, 1, side), (1, side, side + 1)])).reshape(-1, 3)
    with path.open("w") as file:
        file.write(
            '<LandXML><Units><Metric linearUnit="meter"/></Units><Surfaces><Surface><Definition><Pnts>'
        )
        np.savetxt(file, np.c_[ids, shots(side, seed)[:, [1, 0, 2]]], '<P id="%d">%.3f %.3f %.3f</P>')
        file.write("</Pnts><Faces>")
        np.savetxt(file, faces, "<F>%d %d %d</F>")
        file.write("</Faces></Definition></Surface></Surfaces></LandXML>")
    return path


def write_points(path: Path) -> Path:
    np.savetxt(path, shots(1000, 0), "%.3f", ",", header="E,N,Z", comments="")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["landxml", "points"])
    with tempfile.TemporaryDirectory() as folder:
        if parser.parse_args().kind == "landxml":
            paths = [write_landxml(Path(folder, f"{seed}.xml"), seed) for seed in range(2)]
        else:
            paths = [write_points(Path(folder, "survey.csv"))]
        start = time.perf_counter()
        surfaces = [read_surface({"file": path}).surface for path in paths]
        areas = [round(surface.outline.area) for surface in surfaces]
        print(f"read and outlined {areas} m² in {time.perf_counter() - start:.1f} s")
    points = np.argwhere(np.ones((1400, 1400))) / 2 + CORNER
    start = time.perf_counter()
    surfaces[0].levels(points)
    print(f"{len(points):,} levels in {time.perf_counter() - start:.2f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
