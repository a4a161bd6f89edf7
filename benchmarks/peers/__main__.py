"""spadework beside rejax, sbx, skrl and Stable-Baselines3. The first run installs them.

    python benchmarks/peers [speed] [race] [learning] [bodies] [--algo ppo sac td3 dqn]

DQN is compared on LunarLander, which needs `pip install gymnasium[box2d]` here too.
README.md, beside this file, has the method.
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import yaml
from libraries import kept, output, run
from runners.job import BODY_EPISODES, GOAL, score

import spadework

HERE = Path(__file__).parent
PEERS = yaml.safe_load((HERE / "peers.yaml").read_text())
FAMILIES = {"gymnax": ["rejax"], "gym": ["sbx", "sb3", "skrl"]}
WARM_UP = {
    "ppo": 3 * 8192,
    "sac": 200,
    "td3": 200,
    "dqn": 400,
}  # steps, past compilation and the random start
LEARNERS = [*WARM_UP, "ddpg"]  # the last is compared only on learning
ENVS = {"dqn": "LunarLander-v3"}  # where speed is not measured on Pendulum
LONGEST = 90  # seconds in the race
BODY_SECONDS = 200


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def speed(options):
    """Steps a second, learning included, at the settings in ../settings."""
    show("Learner", "Task", "spadework", "Peers", "Ratio to the best")
    for algo in filter(WARM_UP.get, options.algo):
        job = {"mode": "speed", "algo": algo, "warm_up": WARM_UP[algo], "seconds": options.seconds}
        job |= {"env": ENVS[algo]} if algo in ENVS else {}
        for family in options.family:
            if not (peers := [peer for peer in FAMILIES[family] if peer in PEERS["speed"][algo]]):
                continue
            jobs = {"spadework": {"family": family}}
            jobs |= {peer: {"settings": PEERS["speed"][algo][peer]} for peer in peers}
            rounds = [
                {name: run(name, **job, **own) for name, own in jobs.items()} for _ in range(options.repeat)
            ]
            rates = {
                name: statistics.median(each[name]["steps_per_second"] for each in rounds) for name in jobs
            }
            ours = rates.pop("spadework")
            theirs = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
            show(algo, family, f"{ours:,.0f}", theirs, f"{ours / max(rates.values()):.2f}")


def budgets(options, family, algo):
    """For each seed, the first rung of the ladder at which our defaults reach the goal."""
    job = {"mode": "race", "family": family, "algo": algo, "steps": 300_000 if algo == "ppo" else 30_000}
    return [kept("spadework", options.reuse, **job, seed=seed)["budget"] for seed in range(options.seeds)]


def train(out, task, algo, seed, *budget):
    """Run the whole command, with its cache of compiled code beside `out`. Returns what it reports."""
    command = [sys.executable, "-m", "spadework", "train", task, "--algo", algo, "--seed", seed, *budget]
    return json.loads(output([*command, "--out", out, "--json"], out.with_name("cache")))


def our_seconds(family, algo, seed, steps):
    """Of the whole command: with an empty cache of compiled code, and then again."""
    if steps is None:
        return math.inf, math.inf
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for out in "cold", "warm":
            began = time.perf_counter()
            train(Path(folder, out), f"{family}:Pendulum-v1", algo, seed, "--steps", steps)
            seconds.append(time.perf_counter() - began)
        reached = score(spadework.load(Path(folder, "cold")).act, "Pendulum-v1") >= GOAL
    return seconds if reached else (math.inf, math.inf)


def their_seconds(options, peer, algo, limit):
    """The median over seeds. It is infinite as soon as most have passed `limit`."""
    job = {"mode": "race", "algo": algo, "settings": PEERS["race"][algo][peer], "limit": limit}
    seconds = []
    for seed in range(options.seeds):
        seconds.append(run(peer, **job, seed=seed)["seconds"] or math.inf)
        if seconds.count(math.inf) > options.seeds / 2:
            return math.inf
    return statistics.median(seconds)


def race(options):
    """Median seconds from starting the process to a return of -200 on Pendulum."""
    show("Learner", "Task", "Our steps", "Cold", "Warm", "Peers", "Fastest peer over cold, warm")
    for algo in filter(PEERS["race"].get, options.algo):
        for family in options.family:
            steps = budgets(options, family, algo)
            times = [our_seconds(family, algo, seed, budget) for seed, budget in enumerate(steps)]
            cold, warm = map(statistics.median, zip(*times, strict=True))
            best, theirs = options.limit, []
            for peer in FAMILIES[family]:  # each is stopped once it has lost
                seconds = their_seconds(options, peer, algo, best)
                theirs.append(f"{peer} {seconds:.1f}" if seconds < best else f"{peer} over {best:.1f}")
                best = min(best, seconds)
            ratios = "over " * (best == options.limit) + f"{best / cold:.2f}, {best / warm:.2f}"
            show(
                algo,
                family,
                ", ".join(map(str, steps)),
                f"{cold:.1f}",
                f"{warm:.1f}",
                ", ".join(theirs),
                ratios,
            )


def learning(options):
    """The final policy's mean return over the same 50 starts, for each seed."""
    show("Learner", "Task", "Steps", "spadework", options.peer, "Difference, with its standard error")
    for case in yaml.safe_load((HERE / "learning.yaml").read_text()):
        if case["algo"] not in options.algo:
            continue
        job = {"mode": "learn", **{name: case[name] for name in ("env", "algo", "steps")}}
        jobs = {"spadework": {"settings": case.get("ours"), "family": "gym"}}
        jobs[options.peer] = {"settings": case["sb3"]}
        ours, theirs = (
            [kept(name, options.reuse, **job, **own, seed=seed)["score"] for seed in range(options.seeds)]
            for name, own in jobs.items()
        )
        gap = statistics.mean(ours) - statistics.mean(theirs)
        error = math.sqrt((statistics.variance(ours) + statistics.variance(theirs)) / options.seeds)
        scores = (", ".join(f"{score:.0f}" for score in side) for side in (ours, theirs))
        show(case["algo"], case["env"], f"{case['steps']:,}", *scores, f"{gap:+.0f} ± {error:.0f}")


def our_return(env, algo, seed, *budget):
    """The score of the policy that the whole command leaves, and its steps."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        steps = train(out, f"gym:{env}", algo, seed, *budget)["steps"]
        return {"score": score(spadework.load(out).act, env, BODY_EPISODES), "steps": steps}


def bare_speed(env, steps=2000):
    """The steps a second of one environment under random actions, which says how fast this machine is."""
    env = gymnasium.make(env)
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(steps)]
    began = time.perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return steps / (time.perf_counter() - began)


def bodies(options):
    """Each seed's return on MuJoCo's bodies: SAC's after 200 s, and PPO's after a million steps."""

    def cell(results):
        scores, steps = (statistics.mean(each[key] for each in results) for key in ("score", "steps"))
        return f"{scores:,.0f} ({'; '.join(format(x['score'], ',.0f') for x in results)}), {steps:,.0f} steps"

    seeds, tuned = range(options.seeds), PEERS["bodies"]
    if "sac" in options.algo:
        show("Task", "Bare steps/s", "Our SAC", *options.peers)
        job = {"mode": "timed", "algo": "sac", "limit": BODY_SECONDS, "settings": tuned["sac"]["settings"]}
        for env in options.env or tuned["sac"]["envs"]:
            ours = [our_return(env, "sac", seed, "--minutes", BODY_SECONDS / 60) for seed in seeds]
            theirs = [[run(peer, **job, env=env, seed=seed) for seed in seeds] for peer in options.peers]
            show(env, f"{bare_speed(env):,.0f}", *map(cell, [ours, *theirs]))
    if "ppo" in options.algo:
        show("Task", "Our PPO", "The Zoo's published return")
        for env in options.env or tuned["ppo"]:
            ours = [our_return(env, "ppo", seed, "--steps", 10**6) for seed in seeds]
            show(env, cell(ours), str(tuned["ppo"].get(env, "")))


def main():
    parts = {part.__name__: part for part in (speed, race, learning, bodies)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="speed, race, learning or bodies; by default all")
    parser.add_argument("--algo", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--seconds", type=float, default=3, help="of each speed measurement")
    parser.add_argument("--repeat", type=int, default=1, help="interleaved speed measurements for a median")
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument(
        "--peer", choices=["sb3", "sbx"], default="sb3", help="that learning is compared with"
    )
    parser.add_argument(
        "--peers", nargs="*", choices=["sb3", "sbx"], default=["sbx", "sb3"], help="that SAC races on bodies"
    )
    parser.add_argument("--env", nargs="+", help="Gymnasium tasks, in place of the usual bodies")
    parser.add_argument("--limit", type=float, default=LONGEST, help="seconds after which a peer's race ends")
    parser.add_argument(
        "--reuse", nargs="+", default=[], help="libraries whose stored scores and budgets hold"
    )
    options = parser.parse_args()
    if strange := set(options.parts) - set(parts):
        parser.error(f"there is no part {strange.pop()!r}")
    if options.seeds < 2 and "learning" in (options.parts or parts):
        parser.error("learning needs two seeds or more, for its standard error")
    for name in options.parts or parts:
        print(f"\n{name}: {parts[name].__doc__}\n")
        parts[name](options)


if __name__ == "__main__":
    main()
