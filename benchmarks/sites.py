"""Time site generation and the drawing of starts: `python benchmarks/sites.py`."""

import time

import numpy as np

from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.sites.generate import FAMILIES, generate, training_sites
from spadework.earthworks.grid.sites.starts import draw_starts


def seconds(function, *args, **options):
    began = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - began


def main():
    for kind in ("tracked", "wheeled"):
        machine = Machine(kind=kind)
        total = sum(seconds(training_sites, family, 200, 0, machine, 8) for family in FAMILIES)
        print(f"{kind}: a training site with 8 starts, {1000 * total / 200 / len(FAMILIES):.2f} ms")
    for side, count in ((64, 500), (256, 20), (1024, 1)):
        each = seconds(generate, "foundations", count, shape=(side, side)) / count
        print(f"generate {side} x {side}: {1000 * each:.1f} ms a site")
    (site,) = generate("foundations", 1, shape=(1024, 1024))
    print(f"a start on 1024 x 1024: {seconds(draw_starts, site, Machine(), np.random.default_rng(0)):.2f} s")


if __name__ == "__main__":
    main()
