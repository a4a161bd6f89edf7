"""What tests share."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from spadework.cli import main

ROOT = Path(__file__).resolve().parents[1]
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def shared(*parts):
    """A path in the reference data beside the checkout. Without it the test skips, except in CI."""
    path = ROOT.parent.joinpath("shared", *parts)
    if not path.exists() and not os.environ.get("CI"):
        pytest.skip(f"{path} is not here")
    return path


def on_one_device(function, *arguments):
    """Run a part of a learner, which expects to be inside a map over devices."""
    import jax

    mapped = jax.vmap(function, None, axis_name="device", axis_size=1)
    return jax.tree.map(lambda x: x[0], jax.jit(mapped)(*arguments))


def command(capsys, *words):
    """Run a command with --json in this process: its exit status and the object that it printed."""
    capsys.readouterr()
    status = main([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def chromium(folder, *arguments):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [program, *FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout
