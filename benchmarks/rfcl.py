"""RFCL from five demonstrations, through the command line. Run it on an idle machine.

    python benchmarks/rfcl.py --out runs/rfcl                      every row, on the clock: 3.5 hours
    python benchmarks/rfcl.py reach --out runs/reach --seeds 0
    python benchmarks/rfcl.py maze --out runs/maze --steps 300000  a budget in steps, which repeats exactly

Each row collects its demonstrations, trains, and scores the last policy on 100 new ordinary starts.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    task: str
    minutes: float
    target: float
    seeds: tuple[int, ...] = (0, 1, 2)
    settings: tuple[str, ...] = ()
    algos: tuple[str, ...] = ("rfcl",)


# SAC and cloning get the task that is the default under RFCL.
MAZE = "route=far", "sparse=true", "continuing=true"
ROWS = {
    "maze": Row("gym:PointMaze_Large-v3", 10, 0.9, settings=MAZE, algos=("rfcl", "sac", "bc")),
    "reach": Row("metaworld:reach-v3", 10, 0.9),
    "pick-place": Row("metaworld:pick-place-v3", 60, 0.85, seeds=(0,)),
    "compose": Row("compose:Gantry_Box_None_PickPlace", 2, 0.9, seeds=(0,)),
    "quadrotor": Row("quadrotor-waypoints", 10, 0.9, (0,), ("waypoints=[[0,0,2],[2,0,2],[2,2,3]]",)),
}
LOOKS = 5  # evaluations in a run of so many steps
CLONING = 10_000  # updates


def spadework(*words: object) -> dict:
    command = [sys.executable, "-m", "spadework", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(name: str, row: Row, algo: str, seed: int, args: argparse.Namespace) -> str:
    demos, run = args.out / f"{name}-demos-{seed}", args.out / f"{name}-{algo}-{seed}"
    common = "--seed", seed, *(("--set", *row.settings) if row.settings else ())
    if not demos.exists():
        spadework(
            "collect", "expert", "--task", row.task, "--episodes", 5, "--successful", "-o", demos, *common
        )
    budget: tuple = "--minutes", row.minutes
    if args.steps:
        looks = f"run.checkpoint_steps={args.steps // LOOKS}", "run.eval_episodes=20"
        budget = "--steps", args.steps, "--set", *looks
    words = {"rfcl": ("--demos", demos, *budget), "bc": ("--dataset", demos, "--steps", CLONING)}
    began = cpu_seconds()
    done = spadework("train", row.task, "--algo", algo, "--out", run, *words.get(algo, budget), *common)
    cpu = cpu_seconds() - began
    success = spadework("eval", run, "--episodes", 100)["success_rate"]
    logged = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    handed = next((f"{line['steps']:,}" for line in logged if line.get("curriculum/stage") == 2), "")
    hits = [line for line in logged if line.get("eval/success_rate", 0) >= row.target]
    first = f"{hits[0]['steps']:,} steps, {hits[0]['seconds']:.0f} s" if hits else "never"
    cells = name, algo, seed, handed, first, f"{done['steps']:,}", f"{done['seconds']:.0f}", f"{cpu:.0f}"
    return f"| {' | '.join(map(str, cells))} | {success:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--algos", nargs="+", choices=("rfcl", "sac", "bc"))
    parser.add_argument("--steps", type=int, help="in place of each row's minutes")
    args = parser.parse_args()
    if strange := set(args.rows) - set(ROWS):
        parser.error(f"there is no row {strange.pop()}")
    print("| Task | Learner | Seed | Hand-over | First at target | Steps | Seconds | CPU seconds | Success |")
    print("|---" * 9 + "|")
    for name in args.rows or ROWS:
        for algo in args.algos or ROWS[name].algos:
            for seed in args.seeds or ROWS[name].seeds:
                print(measure(name, ROWS[name], algo, seed, args), flush=True)


if __name__ == "__main__":
    main()
