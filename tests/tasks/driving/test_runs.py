"""Training, saving, resuming and scoring on the driving tasks, through the commands."""

import csv
import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from circuits import on, write_track
from PIL import Image
from safetensors.numpy import load_file
from support import ROOT, command, shared

import spadework
from spadework import InputError, tasks
from spadework.cli import main
from spadework.runs.folder import RunFolder
from spadework.tasks.driving.scr.server import Server
from spadework.training.spec import resolve

SMALL = {
    "ddpg": {
        "envs": 4, "rollout": 50, "utd": 0.1, "batch": 16, "replay": 2000, "warmup": 200, "decay": False,
        "n_step": 2, "noise": "adaptive-param_0.2,ou_0.1", "network.widths": [8],
    },
    "run": {"eval_episodes": 0, "checkpoint_steps": 200, "keep": 2},
    "time_limit": 70,
}  # fmt: skip


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    return write_track(tmp_path_factory.mktemp("tracks") / "oval.csv", straight=100, radius=30)


@pytest.fixture(scope="module")
def train(track, reused):
    def run(out, steps):
        return spadework.train(
            "driving", algo="ddpg", out=out, steps=steps, settings={**SMALL, "track": track}
        )

    return run


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs") / "whole", 1200).path


def latest(path):
    return load_file(RunFolder(path).latest())


def files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_a_learners_whole_range_works_each_pedal(run):
    to_task = spadework.load(run).interface.actions.to_task
    outputs = np.float32([[-1] * 3, [-0.5] * 3, [0] * 3, [1] * 3])
    assert to_task(outputs).tolist() == [[-1, 0, 0], [-0.5, 0.25, 0.25], [0, 0.5, 0.5], [1, 1, 1]]


@pytest.mark.long
def test_a_fresh_process_acts_alike_and_needs_no_torcs(run):
    script = (
        "import sys, numpy, spadework; spadework.make('driving');"
        "print(spadework.load(sys.argv[1]).act(numpy.linspace(0, 1, 29)).tolist());"
        "assert not [name for name in sys.modules if 'driving.scr' in name]"
    )
    printed = subprocess.run([sys.executable, "-c", script, run], check=True, capture_output=True).stdout
    assert json.loads(printed) == spadework.load(run).act(np.linspace(0, 1, 29)).tolist()


def test_the_listed_names_are_the_registered_ones(capsys):
    listed = json.dumps(command(capsys, "list")[1])
    assert '"driving"' in listed and "scr:HOST:PORT" in listed
    assert spadework.make("scr:127.0.0.1:3001").interface == spadework.make("driving").interface
    assert "spadework.tasks.driving" in tasks.entry("driving").factory


def test_saves_go_to_the_given_folder_or_to_a_new_one(train, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (train(None, 400).path.absolute() for _ in range(2))
    assert first != second
    assert first.parent == second.parent == tmp_path / "runs"
    assert RunFolder(run).latest().parent == run / "checkpoints"


def test_a_resumed_run_equals_an_unbroken_one_under_any_name(train, run, tmp_path, capsys):
    train(tmp_path / "first", 600)
    renamed = (tmp_path / "first").rename(tmp_path / "any name-7")
    status, reply = command(capsys, "train", "--resume", renamed, "--steps", 1200)
    assert (status, reply["steps"]) == (0, 1200)
    whole, resumed = latest(run), latest(renamed)
    for kept in "replay", "optimiser", "algo_state", "memory", "world":
        assert any(kept in name for name in whole), kept
    assert whole.keys() == resumed.keys()
    assert [name for name in whole if not np.array_equal(whole[name], resumed[name])] == []


def test_a_fresh_run_overwrites_nothing(train, run):
    before = files(run)
    with pytest.raises(InputError, match="already exists"):
        train(run, 200)
    assert files(run) == before


def test_checkpoints_are_plain_pruned_and_have_one_writer(run):
    saved = sorted((run / "checkpoints").iterdir())
    assert [int(path.stem) for path in saved] == [1000, 1200]
    assert all(array.dtype != object for path in saved for array in load_file(path).values())
    with RunFolder(run).writing(), pytest.raises(InputError):
        spadework.train(resume=run, steps=1400)


def test_a_save_that_fails_leaves_the_last_checkpoint(run, tmp_path, monkeypatch):
    copy = shutil.copytree(run, tmp_path / "copy")

    def full_disk(descriptor):
        raise OSError("no space left")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        with pytest.raises((OSError, InputError)):
            spadework.train(resume=copy, steps=1400)
    assert RunFolder(copy).latest().read_bytes() == RunFolder(run).latest().read_bytes()
    assert spadework.train(resume=copy, steps=1400).steps == 1400


def test_a_changed_track_stops_a_resume_before_anything_is_written(run, track, capsys):
    before, text = files(run), track.read_text()
    try:
        write_track(track, radius=31)
        assert main(["train", "--resume", str(run), "--steps", "1400"]) == 2
    finally:
        track.write_text(text)
    assert "oval.csv has changed" in capsys.readouterr().err
    assert files(run) == before


def test_eval_scores_laps_beside_the_pid_driver(run, tmp_path, capsys):
    status, scores = command(capsys, "eval", run, "--episodes", 4, "--csv", tmp_path / "laps.csv")
    pid = scores["beside"]["pid"]
    assert (status, pid["success_rate"], pid["ended_lap_rate"], pid["collisions"]) == (0, 1, 1, 0)
    assert pid["lap_time"] == pytest.approx((200 + 60 * np.pi) / pid["speed"] * 3.6, rel=0.01)
    assert (scores["success_rate"], scores["lap_time"]) == (0, None)
    assert sum(value for name, value in scores.items() if name.startswith("ended_")) == 1
    rows = list(csv.DictReader((tmp_path / "laps.csv").read_text().splitlines()))
    assert [(row["track"], row["lap_time"]) for row in rows] == [("oval", "")] * 4


@pytest.mark.slow
def test_render_shows_the_road_the_car_and_its_rays(track, tmp_path):
    from spadework.tasks.driving.pictures import scene

    settings = {"track": track, "eval_time_limit": 20}
    spadework.render("pid", tmp_path / "lap.gif", "driving", grid=(1, 2), settings=settings)
    with Image.open(tmp_path / "lap.gif") as film:
        assert film.n_frames > 10
        colours = {"#" + bytes(colour).hex() for _, colour in film.convert("RGB").getcolors()}
    assert {scene.ROAD, scene.GRASS, scene.LEARNER, scene.RAY} <= colours


@pytest.mark.parametrize("task", ["driving", "scr:127.0.0.1:3001"])
@pytest.mark.parametrize("algo", ["ddpg", "td3", "sac", "ppo"])
def test_tuned_settings_are_valid(task, algo):
    assert (resolve(task, algo, {"control": "lane"}).learner.envs == 1) == task.startswith("scr")


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["ddpg", "td3", "sac", "ppo"])
def test_every_learner_learns_to_finish_laps(algo, tmp_path):
    steps = 6_000_000 if algo == "ppo" else 2_000_000
    run = spadework.train("driving", algo=algo, steps=steps, out=tmp_path / "run")
    assert run.scores["success_rate"] >= 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("name", "pid_seconds"), [("Norisring", 77.5), ("Spielberg", 129.5)])
def test_the_shipped_policy_on_real_circuits(name, pid_seconds):
    """The PID driver's times are the best that benchmarks/driving.py finds."""
    scores = spadework.evaluate(
        "driving", settings={"track": shared("driving", "tracks", f"{name}.csv"), "traffic": 0}
    )
    assert scores["success_rate"] >= 0.95
    assert scores["lap_time"] < pid_seconds


@pytest.mark.slow
def test_the_shipped_policy_in_traffic():
    assert spadework.evaluate("driving", settings={"traffic": 5})["clean_lap_rate"] >= 0.95


@pytest.mark.slow
def test_the_last_stage_of_the_recipe_writes_a_policy(tmp_path):
    script, out = ROOT / "examples/driving/finish.py", tmp_path / "new.safetensors"
    subprocess.run([sys.executable, script, "driving", out, "--rounds", "2"], check=True)
    assert spadework.load(out).task_settings == spadework.load("driving").task_settings


@pytest.mark.slow
def test_a_policy_from_the_simulator_drives_and_trains_over_scr(tmp_path, capsys):
    server = Server(on(), port=0, wait=60)
    name, thread = f"scr:127.0.0.1:{server.port}", threading.Thread(target=server.serve)
    thread.start()
    try:
        status, scores = command(
            capsys, "eval", "driving", "--task", name, "--episodes", 2, "--set", "timeout=60"
        )
        assert (status, scores["success_rate"]) == (0, 1)
        flags = "--steps", 600, "--set", "timeout=60", "--out"
        assert (
            command(capsys, "train", name, "--algo", "ppo", "--init", "driving", *flags, tmp_path / "a")[0]
            == 0
        )
        assert command(capsys, "train", name, *flags, tmp_path / "b")[0] == 0
        assert command(capsys, "train", "--resume", tmp_path / "b", "--steps", 1200)[1]["steps"] >= 1200
    finally:
        server.stop()
        thread.join()
