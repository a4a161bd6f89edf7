"""The time of one action, from an exported policy and from the policy itself. Run it on an idle machine.

python benchmarks/export.py [POLICY...]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import spadework
from spadework.runs.export import runtime

CALLS = 5000


def microseconds(act: Callable[[], object], calls: int = CALLS) -> str:
    times = []
    for _ in range(calls + 50):
        began = time.perf_counter()
        act()
        times.append(1e6 * (time.perf_counter() - began))
    return "{:.1f} us (99% under {:.1f})".format(*np.percentile(times[50:], [50, 99]))


def measure(name: str, path: Path) -> None:
    policy, rng = spadework.load(name), np.random.default_rng(0)
    began = time.perf_counter()
    inputs = spadework.export(policy, path).about["inputs"]
    print(f"{name}: {path.stat().st_size / 1000:.0f} kB, written in {time.perf_counter() - began:.1f} s")
    options = runtime().SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime().InferenceSession(path, options, providers=["CPUExecutionProvider"])
    for count in (1, 1024):
        feed = {x["name"]: rng.normal(size=(count, *x["shape"][1:])).astype(x["dtype"]) for x in inputs}
        feed |= {x["name"]: 0 * feed[x["name"]] for x in inputs if x["role"] == "memory"}
        observation = {x["part"]: feed[x["name"]] for x in inputs if "part" in x}
        policy.reset()
        error = np.abs(session.run(None, feed)[0] - policy.act(observation, feed.get("mask"))).max()
        calls = CALLS if count == 1 else 100
        exported = microseconds(lambda feed=feed: session.run(None, feed), calls)
        ours = microseconds(lambda x=observation, mask=feed.get("mask"): policy.act(x, mask), calls)  # noqa: B008
        print(f"  {count:4} rows: ONNX Runtime {exported}; Policy.act {ours}; largest difference {error:.1e}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ["quadrotor-hover", "earthworks-tracked"]:
            measure(name, Path(folder, "policy.onnx"))
