"""Start-up, memory, scaling and time to a good policy, through the command line. Run it on an idle machine.

    python benchmarks/training.py startup
    python benchmarks/training.py hosts
    python benchmarks/training.py learn SITES --out runs/bench --plot learning.png
    python benchmarks/training.py score SITES POLICY...

SITES is a folder of site sets, one for each family. A site whose `MACHINE_in_reach` key is false starts
walled in, and is left out of Cr.
"""

import argparse
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

TASKS = ("earthworks-tracked", "earthworks-wheeled")
TRENCHES = ("single", "double", "double_diagonal", "triple_diagonal")


def train(*words: object, env: dict | None = None, cores: set[int] | None = None) -> dict:
    began = time.perf_counter()
    command = [sys.executable, "-m", "spadework", "train", *map(str, words), "--json"]
    pin = cores and (lambda: os.sched_setaffinity(0, cores))
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=env, preexec_fn=pin)
    reply = json.loads(done.stdout)
    rows = [json.loads(line) for line in Path(reply["path"], "metrics.jsonl").read_text().splitlines()]
    return reply | {"wall": time.perf_counter() - began, "rows": rows}


def startup() -> None:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "spadework", "--help"], capture_output=True, check=True)
    print(f"--help: {time.perf_counter() - began:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"XDG_CACHE_HOME": folder}
        short = TASKS[0], "--steps", "3e6", "--set", "run.eval_episodes=0", "--out"
        for name, cores in (("cold", None), ("warm", None), ("one core, cold", {0})):
            run = train(*short, Path(folder, name), env=env, cores=cores)
            first, rate = run["rows"][0]["seconds"], run["steps_per_second"]
            print(f"{name}: first update done at {first:.1f} s, {rate:,.0f} steps/s on {run['devices']}")


def hosts() -> None:
    """Two processes on loopback, a core each, against one process with two devices."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cores = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        words = TASKS[0], "--steps", "4e6", "--set", "run.eval_episodes=0", "--out"
        near = train(*words, Path(folder, "near"), cores=set(cores))["steps_per_second"]
        pair = [
            pool.submit(train, *words, Path(folder, "far"), "--hosts", f"{address},2,{i}", cores={core})
            for i, core in enumerate(cores)
        ]
        far = pair[0].result()["steps_per_second"]
    print(f"two devices: {near:,.0f} steps/s; two processes: {far:,.0f} steps/s ({far / near:.0%})")


def scores(policies: list[Path | str], sites: Path) -> list[dict[str, dict]]:
    """For each policy of one task, each family's scores and those of all trenches together."""
    import spadework
    from spadework.earthworks.grid.scores import summarise as of_rows
    from spadework.evaluation.agents import PolicyAgent
    from spadework.evaluation.play import make_runner

    task = spadework.load(policies[0]).make_task(settings={"sites": sites})
    runners, found = [*map(make_runner, task.eval_sets(None, 0))], []
    for policy in policies:
        agent = PolicyAgent(spadework.load(policy).actor)
        rows, families = task.scorer.rows([each for play in runners for each in play(agent, 0)]), {}
        for path in sorted(sites.glob("*.npz")):
            own = [row for row in rows if row["family"] == path.stem]
            fair = np.load(path).get(f"{task.settings.machine.kind}_in_reach", [True] * len(own))
            families[path.stem] = [row for row, keep in zip(own, fair, strict=True) if keep]
        families["trenches"] = [row for name in TRENCHES for row in families[name]]
        found.append({name: of_rows(members) for name, members in families.items()})
    return found


def show(title: object, families: dict[str, dict]) -> None:
    print(title)
    for name, row in families.items():
        sp, sw = row["path_efficiency"] or np.nan, row["workspace_efficiency"] or np.nan
        print(f"  {name:<18} Cr {row['success_rate']:6.1%}  Sp {sp:5.2f}  Sw {sw:5.2f}")


def learn(sites: Path, out: Path, minutes: float, plot: Path | None) -> None:
    from matplotlib.figure import Figure

    runs = {}
    for task in TASKS:  # each from an empty cache, and with nothing else running
        with tempfile.TemporaryDirectory() as folder:
            words = task, "--minutes", minutes, "--out", out / task, "--set", "run.keep=99"
            runs[task] = train(*words, env=os.environ | {"XDG_CACHE_HOME": folder})
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.2f} GB")
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, (task, run) in zip(figure.subplots(1, 2, sharey=True), runs.items(), strict=True):
        seconds = {row["steps"]: row["seconds"] for row in run["rows"] if "eval/return_mean" in row}
        seconds.setdefault(run["steps"], run["wall"])  # a short run has no time to evaluate
        found = scores([out / task / "checkpoints" / f"{steps:013d}.safetensors" for steps in seconds], sites)
        show(
            f"{task}: {run['steps']:,} steps at {run['steps_per_second']:,.0f}/s in {run['wall']:.0f} s",
            found[-1],
        )
        for name in ("foundations", "trenches", "foundations_large"):
            rates = [100 * families[name]["success_rate"] for families in found]
            axes.plot(list(seconds.values()), rates, ".-", label=name)
            print(
                f"  {name}:",
                ", ".join(f"{t:.0f} s {r:.1f}" for t, r in zip(seconds.values(), rates, strict=True)),
            )
        axes.set(title=task, xlabel="seconds since the command began", xlim=(0, None), ylim=(0, 103))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("sites finished, %")
    figure.axes[0].legend(loc="lower right")
    if plot:
        figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["startup", "hosts", "learn", "score"])
    parser.add_argument("sites", nargs="?", type=Path)
    parser.add_argument("policies", nargs="*", default=TASKS)
    parser.add_argument("--out", type=Path, default=Path("runs/bench"))
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    if args.what == "startup":
        startup()
    elif args.what == "hosts":
        hosts()
    elif args.what == "learn":
        learn(args.sites, args.out, args.minutes, args.plot)
    else:
        for policy in args.policies:
            show(policy, scores([policy], args.sites)[0])
