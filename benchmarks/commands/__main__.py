"""Time and peak memory of every command and public call, as a user meets them. Run it on an idle machine.

    python benchmarks/commands [AREA ...] [-k WORD] [--cpu]

Each AREA.yaml beside this file has `setup`, shell lines that are not timed, and `cases`. A case has a `name`
and the lines `small` and `large`, and says in `sizes` what they are. Lines run in one scratch folder with
`examples` in it; $OUT is a new name each time, and $HERE is this folder. `small` runs with empty caches of
compiled code, and then again; `large` runs after it. `status` is the exit status to expect, if not 0.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

HERE = Path(__file__).parent
NUMBERS = itertools.count()


def run(line, folder, cache, status=0):
    """Wall seconds, CPU seconds, and the megabytes of the largest process."""
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HERE": str(HERE.resolve()),
        "OUT": f"out{next(NUMBERS)}",
    }
    if cache:
        variables |= {"XDG_CACHE_HOME": cache, "NUMBA_CACHE_DIR": f"{cache}/numba"}
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            line, shell=True, cwd=folder, env=os.environ | variables, stdout=log, stderr=log
        )
        _, ending, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            log.seek(0)
            sys.exit(f"{line}\nended with {process.returncode}:\n{log.read()[-2000:]}")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def measure(case, folder, clock):
    status = case.get("status", 0)
    with tempfile.TemporaryDirectory() as cache:
        runs = [
            run(case[size], folder, cache, status) for size in ("small", "small", "large") if size in case
        ]
    seconds = [f"{each[clock]:.{1 + (each[clock] < 1)}f}" for each in runs]
    memory = ", ".join(f"{each[2]:,.0f}" for each in runs[1:])
    return [case["name"], case.get("sizes", ""), *seconds, *[""] * (3 - len(runs)), memory]


def main():
    areas = {path.stem: path for path in sorted(HERE.glob("*.yaml"))}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("areas", nargs="*", help=", ".join(areas))
    parser.add_argument("-k", default="", metavar="WORD", help="only cases with this in their name")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a machine that is not idle")
    options = parser.parse_args()
    print("| What | Small, large | Cold, s | Warm, s | Large, s | MB |\n|---|---|--:|--:|--:|--:|")
    for area in options.areas or areas:
        listed = yaml.safe_load(areas[area].read_text())
        if not (cases := [case for case in listed["cases"] if options.k in case["name"]]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(HERE.parents[1] / "examples", Path(folder, "examples"))
            for line in listed.get("setup", []):
                run(line, folder, None)
            for case in cases:
                print("| " + " | ".join(measure(case, folder, options.cpu)) + " |", flush=True)


if __name__ == "__main__":
    main()
