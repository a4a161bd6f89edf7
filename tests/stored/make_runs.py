"""Write the stored policy, runs and sweep. Once a format is released its files stay, and new ones are added.

PYTHONPATH=tests python tests/stored/make_runs.py
"""

import shutil
from pathlib import Path

import jax
import numpy as np
import toys
from gymnasium import spaces
from trials import UPDATE, sweep_file

import spadework
from spadework.core.spaces import Interface
from spadework.learners.actor import Blueprint
from spadework.runs.policy import Policy
from spadework.runs.records import FORMAT

HERE = Path(__file__).parent
SAC = {"envs": 1, "batch": 8, "replay": 64, "warmup": 16, "network.widths": [4], "critic_widths": [4]}


def policy():
    seen = spaces.Dict({"arm": spaces.Box(-9, 9, (3,)), "gear": spaces.Discrete(3, start=1)})
    interface = Interface.of(seen, spaces.Box(np.float32([0, -2]), np.float32([1, 6])))
    network, rng = {"widths": [4], "memory": "gru", "memory_width": 3}, np.random.default_rng(0)
    actor = Blueprint(interface=interface, network=network, head="gaussian", scaled=True).build(rng)
    actor = jax.tree.map(lambda x: np.asarray(x + rng.uniform(-0.2, 0.2, x.shape), x.dtype), actor)
    Policy("toys:Arm", {}, actor).save(HERE / f"policy-{FORMAT}.safetensors")


def fresh(name):
    shutil.rmtree(path := HERE / f"{name}-{FORMAT}", ignore_errors=True)
    return path


def trim(folder, *patterns):
    for pattern in ("events.*", ".lock*", "best.*", "0000000000000.*", *patterns):
        for path in list(folder.rglob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


if __name__ == "__main__":
    spadework.tasks.TASKS |= toys.ENTRIES
    policy()
    trim(spadework.train("counter", out=fresh("run-ppo"), steps=640, devices=2, settings={"paid": 1}).path)
    settings = {"sac": SAC, "workers": 0, "run.eval_episodes": 0}
    trim(
        spadework.train("gym:Pendulum-v1", algo="sac", out=fresh("run-sac"), steps=48, settings=settings).path
    )
    file = sweep_file({"y": {"values": [1, 2]}}, steps=UPDATE)
    trim(spadework.sweep(file, fresh("sweep"), workers=0, run_cap=1).path, "checkpoints")
