"""What a sweep costs beyond its training, from an empty compilation cache. Run it on an idle machine.

    python benchmarks/sweeps.py [--workers N] [--out DIR] [FILE.yaml]

Pure training is the time inside updates, summed over the trials and divided by the workers. One compilation
is the longest that a trial spent on it. All else is overhead: start-up, making sites, checks, the search,
evaluations, logs, checkpoints, and workers that stand idle at the end.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("file", nargs="?", default=Path(__file__).parents[1] / "examples/reward-sweep.yaml")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        words = (
            "sweep",
            args.file,
            "--out",
            args.out or Path(folder, "sweep"),
            "--workers",
            args.workers,
            "--json",
        )
        empty = os.environ | {"XDG_CACHE_HOME": folder, "JAX_COMPILATION_CACHE_DIR": folder}
        began = time.perf_counter()
        command = [sys.executable, "-m", "spadework", *map(str, words)]
        trials = json.loads(subprocess.check_output(command, env=empty))["trials"]
        wall = time.perf_counter() - began
    runs = [run for trial in trials for run in trial["runs"]]
    training = sum(run["learning_seconds"] for run in runs) / args.workers
    *later, compiling = sorted(run["compile_seconds"] for run in runs)
    print(f"{len(runs)} runs, {args.workers} workers: {wall:.1f} s")
    print(
        f"pure training {training:.1f} s, one compilation {compiling:.1f} s, a later trial's {later[0]:.2f} s"
    )
    print(f"wall / (training + compilation) = {wall / (training + compiling):.2f}")
    print(f"(wall - compilation) / training = {(wall - compiling) / training:.2f}")
