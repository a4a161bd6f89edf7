"""Quantities against known answers, against a plain Shapely overlay, and between two very large surveys.

python benchmarks/quantities.py answers|overlay FOLDER    FOLDER holds jobs/ and real-files/
python benchmarks/quantities.py million
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely

from spadework.earthworks.planning.measure import measure
from spadework.earthworks.planning.quantities import quantities
from spadework.earthworks.readers.job import read_job

WORKED = {
    "house": (44.63, 0),
    "basement": (1441.40, 0),
    "pad": (54, 24),
    "pad-stripped": (30.375, 45.375),
    "foundation-drawing": (30.4, 0),
    "road": (7810.30, 755.75),
}


def report(name, found, right, seconds):
    pairs = zip(("cut", "fill"), found, right, strict=True)
    errors = [f"{what} {got:10.3f} m³ ({got / true - 1:+.3%})" for what, got, true in pairs if true]
    print(f"{name:20} {seconds:6.2f} s  {'  '.join(errors)}", flush=True)


def answers(folder):
    jobs = {name: (folder / f"jobs/worked/{name}.yaml", right) for name, right in WORKED.items()}
    for name, cut, fill in list(csv.reader((folder / "jobs/generated/answers.csv").read_text().split()))[1:]:
        jobs[name] = folder / "jobs/generated" / name / "job.yaml", (float(cut), float(fill))
    for name, (path, right) in jobs.items():
        began = time.perf_counter()
        found = measure(path)
        report(name, (found.cut_m3, found.fill_m3), right, time.perf_counter() - began)


def overlay(folder):
    """Both start from the road's two surfaces as read, and the peer only finds the net volume."""
    job = read_job(folder / "jobs/worked/road.yaml")
    began, (cut, fill) = time.perf_counter(), WORKED["road"]
    found = quantities(job)
    report("spadework", (found.cut_m3, found.fill_m3), (cut, fill), time.perf_counter() - began)

    began, tins = time.perf_counter(), (job.ground, job.features[0].surface)
    old, new = (shapely.polygons(tin.points[tin.faces, :2]) for tin in tins)
    i, j = shapely.STRtree(old).query(new, "intersects")
    pieces = shapely.intersection(new[i], old[j])
    pieces = pieces[shapely.area(pieces) > 0]
    centres = shapely.get_coordinates(shapely.centroid(pieces))
    net = np.nansum(shapely.area(pieces) * (tins[0].levels(centres) - tins[1].levels(centres)))
    report("Shapely overlay, net", (net, 0), (cut - fill, 0), time.perf_counter() - began)


def write_landxml(path, level, side=708):
    x, y = np.mgrid[0 : side + 1, 0 : side + 1].reshape(2, -1).astype(float)
    a = np.arange(1, len(x) + 1).reshape(side + 1, -1)[:-1, :-1].ravel()
    faces = np.vstack([np.c_[a, a + 1, a + side + 2], np.c_[a, a + side + 2, a + side + 1]])
    with path.open("w") as file:
        file.write('<LandXML><Units><Metric linearUnit="meter"/></Units><Surfaces><Surface name="S">')
        file.write('<Definition surfType="TIN"><Pnts>')
        points = np.c_[np.arange(1, len(x) + 1), y + 6e6, x + 5e5, level(x, y)]
        np.savetxt(file, points, '<P id="%d">%.3f %.3f %.4f</P>')
        file.write("</Pnts><Faces>")
        np.savetxt(file, faces, "<F>%d %d %d</F>")
        file.write("</Faces></Definition></Surface></Surfaces></LandXML>")


def million(_):
    """The whole command. The surveys differ by three waves a metre high, so cut and fill are side² / pi."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "before.xml"), Path(folder, "after.xml")
        write_landxml(paths[0], lambda x, y: 50 + np.sin(y / 30))
        write_landxml(paths[1], lambda x, y: 50 + np.sin(y / 30) + np.sin(x * 6 * np.pi / 708))
        began, program = time.perf_counter(), Path(sys.executable).with_name("spadework")
        found = json.loads(subprocess.check_output([program, "quantities", *paths, "--json"]))
    report(
        "million faces",
        (found["cut_m3"], found["fill_m3"]),
        [708**2 / np.pi] * 2,
        time.perf_counter() - began,
    )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1e6:.2f} GB at the peak")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("answers", "overlay", "million"))
    parser.add_argument("folder", type=Path, nargs="?", default=Path("../shared/earthworks"))
    args = parser.parse_args()
    {"answers": answers, "overlay": overlay, "million": million}[args.what](args.folder)
