"""Budgets, checkpoints, signals and resuming, on a task that compiles in a moment."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from safetensors import SafetensorError
from safetensors.numpy import load_file
from support import ROOT, long
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import spadework
from spadework.runs import checkpoint
from spadework.runs.folder import RunFolder
from spadework.training.loop import Interval

pytestmark = pytest.mark.usefixtures("toys", "reused")
UPDATE = 64  # steps


def last(run):
    return load_file(RunFolder(run).latest())


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def rows(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture
def run(tmp_path):
    return spadework.train("counter", out=tmp_path / "run", steps=10 * UPDATE, settings={"paid": 1}).path


@pytest.mark.parametrize(
    "number", [signal.SIGINT, long(signal.SIGKILL), pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_an_interrupted_run_resumed_equals_an_unbroken_one(tmp_path, number):
    steps, broken = 1500 * UPDATE, tmp_path / "broken"
    settings = {"paid": 1, "run.checkpoint_steps": 100 * UPDATE, "run.log_seconds": 0}
    words = ["train", "counter", "--steps", steps, "--out", broken, "--json", "--set"]
    words += [f"{key}={value}" for key, value in settings.items()]
    with subprocess.Popen([sys.executable, ROOT / "tests/toys.py", *map(str, words)], stdout=-1) as process:
        while len(RunFolder(broken).checkpoints()) < 2 and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(number)
        printed = process.stdout.read()
    saved = int(RunFolder(broken).latest().stem)
    assert 0 < saved < steps
    if number != signal.SIGKILL:
        assert (json.loads(printed)["steps"], json.loads(printed)["finished"]) == (saved, False)
        assert rows(broken)[-1]["steps"] == saved

    assert spadework.train(resume=broken).steps == steps
    assert_same(
        last(broken),
        last(spadework.train("counter", out=tmp_path / "whole", steps=steps, settings=settings).path),
    )
    logged = [row["steps"] for row in rows(broken) if "learner/loss" in row]
    assert logged == [row["steps"] for row in rows(tmp_path / "whole") if "learner/loss" in row]
    assert (logged[0], logged[-1]) == (UPDATE, steps)


def test_a_policy_records_that_its_task_masks(run):
    assert spadework.load(run).masked


def test_the_seed_decides_the_run(run, tmp_path):
    same, other = (
        spadework.train(
            "counter", out=tmp_path / str(seed), steps=10 * UPDATE, seed=seed, settings={"paid": 1}
        )
        for seed in (0, 1)
    )
    assert_same(last(run), last(same.path))
    assert not np.array_equal(
        last(run)["state/envs/now/observation"], last(other.path)["state/envs/now/observation"]
    )


@pytest.mark.parametrize("budget", [{"steps": 20 * UPDATE}, {"minutes": 1e-6}])
def test_a_finished_run_that_is_extended_goes_on_learning(run, budget):
    before = last(run)["actor/network/output/bias"]
    with pytest.raises(spadework.InputError, match="finished"):
        spadework.train(resume=run)
    assert spadework.train(resume=run, **budget).steps > 10 * UPDATE
    assert last(run)["actor/network/output/bias"][1] > before[1]


def test_a_run_says_when_compiling_used_up_its_time(tmp_path, capsys):
    spadework.train("dial", minutes=1e-6, out=tmp_path, settings={"ppo.network.widths": [7]})
    assert f"to learn. Go on with --resume {tmp_path}" in capsys.readouterr().err


@pytest.mark.long
def test_a_run_from_two_devices_resumes_on_one(run):
    assert json.loads((run / "run.json").read_text())["devices"] == 2
    resumed = spadework.train(resume=run, steps=12 * UPDATE, devices=1)
    assert (resumed.steps, resumed.devices) == (12 * UPDATE, "1 x CPU core")


def test_counts_keep_their_order_past_32_bits(run):
    path = RunFolder(run).latest()
    header = checkpoint.read_header(path)
    header["progress"]["steps"] = start = 2**31 - 100
    checkpoint.write(RunFolder(run).checkpoint(start), header, load_file(path))
    assert spadework.train(resume=run, steps=start + 3 * UPDATE).steps == start + 3 * UPDATE
    assert int(RunFolder(run).latest().stem) == start + 3 * UPDATE


def test_an_interval_fires_once_whatever_the_stride():
    every = Interval(10, 0)
    assert sum(every.due(steps) for steps in range(7, 701, 7)) == 70


def test_old_checkpoints_are_pruned_and_the_best_is_kept(tmp_path, monkeypatch):
    scores = iter([0.1, 0.9, 0.2, 0.3, 0.4, 0.5])
    monkeypatch.setattr("spadework.training.validation.Scores", lambda *_: {"return_mean": next(scores)})
    spadework.train(
        "counter", out=tmp_path, steps=6 * UPDATE, settings={"run": {"checkpoint_steps": 1, "keep": 2}}
    )
    folder = RunFolder(tmp_path)
    assert [int(path.stem) // UPDATE for path in folder.checkpoints()] == [2, 5, 6]
    best = load_file(folder.best)
    assert_same(best, {name: load_file(folder.checkpoint(2 * UPDATE))[name] for name in best})


def test_a_run_stands_for_its_best_policy_and_resumes_from_its_newest(tmp_path, monkeypatch):
    def bias(policy):
        return spadework.load(policy).actor.network.output.bias.tolist()

    scores = iter([0.1, 0.9, 0.2, 0.3, 0.9])  # the last is of the best, played again
    monkeypatch.setattr("spadework.training.validation.Scores", lambda *_: {"return_mean": next(scores)})
    settings = {"paid": 1, "run.checkpoint_steps": 1}
    run = spadework.train("counter", out=tmp_path / "run", steps=3 * UPDATE, settings=settings)
    folder = RunFolder(run)
    best = bias(folder.checkpoint(2 * UPDATE))
    assert (run.best_steps, run.scores) == (2 * UPDATE, {"return_mean": 0.9})
    assert bias(run) == best != bias(folder.latest())

    seen = []
    run = spadework.train(resume=run, steps=4 * UPDATE, callback=lambda update: seen.append(update.steps))
    assert (seen, run.scores, bias(run)) == ([4 * UPDATE], {"return_mean": 0.9}, best)

    still = {"ppo.rate": 0, "run.eval_episodes": 0}
    tuned = spadework.train("counter", out=tmp_path / "tuned", init=run, steps=1, settings=still)
    assert bias(tuned) == best and spadework.load(tuned).task_settings["paid"] == 1
    folder.checkpoint(2 * UPDATE).write_bytes(b"damaged")
    assert bias(run) == best


@pytest.mark.parametrize(("last_score", "best"), [(0.4, 1), (0.6, 2)])
def test_a_stopped_runs_newest_policy_is_its_best_only_if_it_scores_so(
    last_score, best, tmp_path, monkeypatch
):
    scores = iter([0.5, last_score])
    monkeypatch.setattr("spadework.training.validation.Scores", lambda *_: {"return_mean": next(scores)})
    spadework.train("counter", out=tmp_path, steps=UPDATE)
    spadework.train(resume=tmp_path, steps=9 * UPDATE, callback=lambda update: update.stop())
    assert int(RunFolder(tmp_path).policy().stem) == best * UPDATE


@pytest.mark.slow
def test_a_number_of_environments_that_was_asked_for_is_kept(tmp_path):
    settings = {"ppo.envs": 7, "run.eval_episodes": 0}
    run = spadework.train("counter", out=tmp_path, steps=1, settings=settings)
    assert (run.steps, run.devices) == (7 * 8, "1 x CPU core")


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("counter", {"devices": 2, "settings": {"ppo.envs": 7}}, "7 environments cannot be shared"),
        ("counter", {"settings": {"ppo": {"envs": 6, "envs_per_device": 4}}}, "give one"),
        ("recall", {"settings": {"ppo": {"minibatches": 32, "network.memory": "gru"}}}, "16 sequences"),
        ("dial", {"algo": "sac", "settings": {"sac.warmup": 100}}, "sac.warmup=100 leaves none"),
        ("dial", {"algo": "sac", "devices": 2, "settings": {"sac.batch": 33}}, "multiple of 2"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(task, options, message, tmp_path):
    with pytest.raises(spadework.InputError, match=message):
        spadework.train(task, out=tmp_path / "run", steps=100, **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_run_never_ends_inside_its_warm_up(tmp_path):
    def updates(run):
        return last(run)["state/learner/updates"]

    assert updates(spadework.train("dial", algo="sac", out=tmp_path / "steps", steps=40)) > 0
    timed = {"task": "dial", "algo": "sac", "minutes": 1e-6}
    assert updates(spadework.train(**timed, out=tmp_path / "timed", settings={"sac.warmup": 2000})) > 0
    with pytest.raises(spadework.InputError, match="nothing is learnt yet"):
        spadework.train(**timed, out=tmp_path / "long", settings={"sac.warmup": 10**9})


@pytest.mark.slow
@pytest.mark.parametrize("task", ["dial", "hosted"])
def test_a_utd_under_one_holds_for_one_environment_and_across_a_resume(task, tmp_path):
    settings = {"sac": {"envs": 1, "utd": 0.3, "warmup": 0}}
    spadework.train(task, algo="sac", out=tmp_path, steps=35, settings=settings)
    assert last(tmp_path)["state/learner/updates"] == 10 and rows(tmp_path)[-1]["learner/loss"] > 0
    spadework.train(resume=tmp_path, steps=100)
    assert last(tmp_path)["state/learner/updates"] == 30


@pytest.mark.slow
@pytest.mark.parametrize("task", ["dial", "hosted"])
def test_held_warm_up_actions_follow_the_seed_and_not_the_weights(task, tmp_path):
    settings = {"sac": {"warmup": 64, "warmup_hold": 4}}
    options = {"task": task, "algo": "sac", "steps": 72, "settings": settings}
    parent = spadework.train(**options, out=tmp_path / "parent")
    runs = (spadework.train(**options, out=tmp_path / str(n), init=parent, seed=n) for n in (1, 2))
    first, second = (last(run)["state/learner/replay/rows/action"][:64].reshape(2, 4, 8, 2) for run in runs)
    assert (first[:, 1:] == first[:, 1:2]).all() and (first != second).all()


def test_a_save_that_fails_half_way_loses_nothing(run, monkeypatch):
    def fill_the_disk(arrays, path, _):
        path.open("wb").close()
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    before = last(run)
    with monkeypatch.context() as patch, pytest.raises(spadework.InputError, match="No space"):
        patch.setattr("spadework.runs.checkpoint.save_file", fill_the_disk)
        spadework.train(resume=run, steps=12 * UPDATE)
    assert_same(last(run), before)
    assert spadework.train(resume=run, steps=12 * UPDATE).steps == 12 * UPDATE


def test_a_reward_that_is_not_finite_stops_the_run_and_reaches_no_checkpoint(tmp_path):
    settings = {"length": 100, "poison": 20, "run.checkpoint_steps": 1, "run.eval_episodes": 0}
    with pytest.raises(spadework.SpadeworkError, match="not finite, at its step 21"):
        spadework.train("counter", out=tmp_path, steps=10 * UPDATE, settings=settings)
    assert int(RunFolder(tmp_path).latest().stem) == 2 * UPDATE
    assert all(np.isfinite(array).all() for array in last(tmp_path).values())


def test_a_run_has_one_writer_and_is_never_overwritten(run):
    before = contents(run)
    with pytest.raises(spadework.InputError, match="already exists"):
        spadework.train("counter", out=run, steps=1)
    with RunFolder(run).writing(), pytest.raises(spadework.InputError, match="another process"):
        spadework.train(resume=run, steps=20 * UPDATE)
    with pytest.raises(spadework.InputError, match="keeps its settings"):
        spadework.train(resume=run, steps=20 * UPDATE, settings={"paid": 0})
    assert contents(run) == before


def test_fine_tuning_starts_from_the_policys_weights(run, tmp_path):
    tuned = spadework.train(
        "counter", out=tmp_path / "tuned", init=run, steps=1, seed=5, settings={"ppo.rate": 0}
    )
    assert tuned.steps == UPDATE
    np.testing.assert_array_equal(
        last(tuned.path)["actor/network/output/weight"], last(run)["actor/network/output/weight"]
    )
    with pytest.raises(spadework.InputError, match=r"the policy observes \[2\] and has 3 actions, but"):
        spadework.train("dial", out=tmp_path / "other", init=run, steps=1)
    assert not (tmp_path / "other").exists()


def test_both_logs_hold_the_same_figures(run):
    spadework.train(resume=run, steps=12 * UPDATE)
    events = EventAccumulator(str(run)).Reload()
    logged = {(row.step, tag): row.value for tag in events.Tags()["scalars"] for row in events.Scalars(tag)}
    final = rows(run)[-1]
    assert final["steps"] == 12 * UPDATE
    assert logged[final["steps"], "eval/return_mean"] == pytest.approx(final["eval/return_mean"])
    assert logged[UPDATE, "train/length"] == rows(run)[0]["train/length"] == 3


def test_flags_win_over_a_config_file_and_new_runs_get_new_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text("task: counter\nminutes: 9\nlength: 4\nseed: 3\n")
    first, second = (spadework.train(config="c.yaml", steps=1, settings=s) for s in (None, {"length": 2}))
    assert (first.scores["return_mean"], second.scores["return_mean"]) == (4, 2)
    assert (first.path.as_posix(), second.path.as_posix()) == ("runs/counter-1", "runs/counter-2")
    assert json.loads((first.path / "run.json").read_text())["seed"] == 3
