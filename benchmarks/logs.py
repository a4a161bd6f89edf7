"""Write run folders with made-up logs, for timing `compare` without training.

python benchmarks/logs.py FOLDER RUNS SECONDS
"""

import json
import sys
from pathlib import Path

import numpy as np

NAMES = ["train/return", "train/length", "train/success", *(f"learner/figure_{n}" for n in range(7))]

if __name__ == "__main__":
    folder, runs, seconds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    rng, logs = np.random.default_rng(0), []
    for pace in rng.uniform(2, 8, 7):
        rows = []
        for second, noise in enumerate(rng.normal(0, 0.02, (seconds, len(NAMES))), 1):
            level, now = 1 - np.exp(-pace * second / seconds), {"steps": 1000 * second, "seconds": second}
            rows.append(now | {"steps_per_second": 1000} | dict(zip(NAMES, level + noise, strict=True)))
            rows += [now | {"eval/return_mean": 100 * level}] * (second % 30 == 0)
        logs.append("".join(json.dumps(row) + "\n" for row in rows))
    for number in range(runs):
        values = np.random.default_rng(number // 3).random(12)  # three seeds for each choice
        settings = {"ppo": {f"setting_{n}": value for n, value in enumerate(values)}}
        about = {"format": 1, "task": "t", "algo": "ppo", "seed": number % 3, "finished": True}
        (run := folder / f"run-{number}").mkdir(parents=True)
        (run / "run.json").write_text(json.dumps(about | {"settings": settings}))
        (run / "metrics.jsonl").write_text(logs[number % len(logs)])
