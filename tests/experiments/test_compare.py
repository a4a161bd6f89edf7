"""Comparisons of run folders whose figures are known."""

import html
import json
import re

import numpy as np
import pytest
from browsers import PHONE, page
from PIL import Image, ImageColor
from scipy import stats
from support import command

from spadework import InputError, compare
from spadework.experiments.compare.groups import Group, Member
from spadework.experiments.compare.influence import influences
from spadework.utils.charts import LINES

NAME = "<img src=x onerror=alert(1)></svg>$x^$"


def write_run(path, score, seed=0, reached=100, task="t", spread=None, algo="ppo", **settings):
    """Its return rises in a line to `score`."""
    path.mkdir(parents=True)
    nested = {
        "ppo": {"rate": settings.pop("rate", 0.1)},
        "run": {"keep": seed, "eval_episodes": 10},
        **settings,
    }
    about = {"format": 1, "task": task, "algo": algo, "seed": seed, "steps": 100, "settings": nested}
    about["finished"] = reached == 100
    (path / "run.json").write_text(json.dumps(about))
    rows = [{"steps": steps, "eval/return_mean": score * steps / 100} for steps in (10 + seed, 40, reached)]
    rows = [row | {"eval/return_std": spread} if spread else row for row in rows]
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"steps": 1')


def test_runs_that_differ_only_in_seed_are_one_group(tmp_path, capsys):
    for seed, score in enumerate([1, 2, 6]):
        write_run(tmp_path / f"slow-{seed}", score, seed)
        write_run(tmp_path / f"fast-{seed}", score + 20, seed, rate=0.5)
    write_run(tmp_path / "slow-3", 99, 3, reached=50)
    status, found = command(capsys, "compare", tmp_path, tmp_path / "slow-0")
    fast, slow = found["groups"]
    assert (status, fast["settings"], fast["return_mean"]) == (0, {"ppo.rate": 0.5}, 23)
    assert (slow["seeds"], len(slow["runs"]), slow["return_mean"]) == (3, 4, 3)
    assert slow["return_mean_interval"] == pytest.approx(stats.t.interval(0.95, 2, 3, stats.sem([1, 2, 6])))
    assert found["importance"][0]["chance"] == pytest.approx(stats.f_oneway([1, 2, 6], [21, 22, 26]).pvalue)

    steps, mean, low, _ = compare(tmp_path, goal="minimize").groups[0].curve("eval/return_mean")
    assert (steps.tolist(), mean) == ([12, 40, 100], pytest.approx([0.36, 1.2, 3]))
    assert low == pytest.approx(steps / 100 * slow["return_mean_interval"][0])


def test_a_setting_that_only_follows_the_learner_has_no_column(tmp_path):
    write_run(tmp_path / "a", 1, training_integrator=None)
    write_run(tmp_path / "b", 2, algo="bptt", training_integrator="euler")
    assert compare(tmp_path).rankings[0].settings == ["algo"]
    write_run(tmp_path / "c", 3, algo="bptt", training_integrator=None)
    assert {*compare(tmp_path).rankings[0].settings} == {"algo", "training_integrator"}


def test_the_settings_that_mattered_stand_out_from_those_that_did_not(tmp_path):
    rng = np.random.default_rng(0)
    for number, (a, b, c, noise) in enumerate(rng.uniform(-1, 1, (60, 4)).tolist()):
        kind = "up" if c > 0 else "down"
        score = 4 * a**2 + (kind == "up") * 1.5 + 0.1 * noise
        write_run(tmp_path / str(number), score, rate=10 ** (3 * a), idle=b, kind=kind)
    found = compare(tmp_path).influences
    assert [(each.setting, each.clear) for each in found] == [
        ("ppo.rate", True),
        ("kind", True),
        ("idle", False),
    ]


def test_in_a_grid_a_strong_setting_does_not_hide_a_weak_one(tmp_path):
    rng = np.random.default_rng(0)
    for number, (a, b, c, seed) in enumerate(np.ndindex(2, 2, 2, 3)):
        write_run(tmp_path / str(number), 10 * a + b + rng.normal(0, 0.2), seed, a=a, b=b, c=c)
    assert {each.setting: each.clear for each in compare(tmp_path).influences} == {
        "a": True,
        "b": True,
        "c": False,
    }


def ranked(folder, **options):
    return [(row["name"], row["rank"]) for row in compare(folder, **options).data()["groups"]]


def test_returns_under_different_rewards_are_ranked_apart(tmp_path):
    for weight, rate in (1, 1), (1, 2), (9, 1), (9, 2):
        write_run(tmp_path / f"{weight}{rate}", weight * rate, rate=rate, rewards={"move": weight})
    assert ranked(tmp_path) == [("12", 1), ("11", 2), ("92", 1), ("91", 2)]
    assert "rewards.move" not in [each.setting for each in compare(tmp_path).influences]


def test_so_are_tasks(tmp_path):
    for name, score in {"a1": -80, "b1": -150, "a2": -500, "b2": -120}.items():
        write_run(tmp_path / name, score, task=name[0], rate=int(name[1]))
    assert ranked(tmp_path) == [("a1", 1), ("a2", 2), ("b2", 1), ("b1", 2)]
    text = compare(tmp_path, tmp_path / "c.html") and (tmp_path / "c.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.): 2 runs, highest", text) == ["a", "b"]


def test_a_cost_is_ranked_lowest_first(tmp_path):
    for spread in (1, 2):
        write_run(tmp_path / str(spread), 0, spread=spread, rate=spread)
    assert ranked(tmp_path, metric="return_std") == [("1", 1), ("2", 2)]


def test_seeds_that_agree_on_ten_episodes_do_not_narrow_the_interval(tmp_path):
    for seed, noise in enumerate([-0.8, -0.4, 0, 0.4, 0.8]):
        write_run(tmp_path / f"sac{seed}", -120.6 + noise, seed, spread=80, rate=1)
        write_run(tmp_path / f"td3{seed}", -122.9 + noise, seed, spread=80, rate=2)
    found = compare(tmp_path)
    expected = stats.t.interval(0.95, 9, -120.6, 80 / 10**0.5)
    assert found.data()["groups"][0]["return_mean_interval"] == pytest.approx(expected, abs=0.01)
    assert not found.influences[0].clear


def simulated(rng, gap, rates):
    """Two learners of five seeds on the same ten episodes, some of which suit each learner better."""
    groups, episodes = [], rng.normal(0, 3, 10)
    for learner in range(2):
        scores = gap * learner + episodes + rng.normal(0, 4, 10) + rng.normal(0, 0.5, (5, 1))
        rows = [
            {
                "eval/return_mean": x.mean(),
                "eval/return_std": x.std(ddof=1),
                "eval/success_rate": (x > 0).mean(),
            }
            for x in scores + rng.normal(0, 0.5, (5, 10))
        ]
        members = [
            Member(None, "", n, {"algo": learner}, [x], "complete", episodes=10) for n, x in enumerate(rows)
        ]
        groups.append(Group(members))
    metric, truth = ("eval/success_rate", 0.5) if rates else ("eval/return_mean", 0)
    low, high = groups[0].estimate(metric)[1]
    return low <= truth <= high, any(each.clear for each in influences(groups, ["algo"], metric))


@pytest.mark.parametrize("rates", [False, True])
def test_in_simulation_intervals_cover_and_only_real_gaps_are_beyond_chance(rates):
    rng = np.random.default_rng(0)
    covered, alarms = np.mean([simulated(rng, 0, rates) for _ in range(300)], 0)
    assert 0.93 < covered < 0.995
    assert alarms < 0.05
    assert np.mean([simulated(rng, 12, rates)[1] for _ in range(50)]) > 0.6


def test_a_seed_that_was_evaluated_once_does_not_cut_the_curve_to_a_dot():
    rows = [{"steps": 30, "eval/return_mean": 1.0}, {"steps": 100, "eval/return_mean": 5.0}]
    group = Group([Member(None, "", seed, {}, rows[seed:], "complete") for seed in range(2)])
    assert group.curve("eval/return_mean")[:2].tolist() == [[30, 100], [1, 5]]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for seed in range(4):
        write_run(folder / f"<script>{seed}", seed, seed // 2, **{NAME: [NAME, "_b"][seed % 2]})
    compare(folder, folder / "c.html")
    return folder


def test_the_page_needs_nothing_and_keeps_text_as_text(hostile):
    text = (hostile / "c.html").read_text(encoding="utf-8")
    assert not re.search(r"https?:|@import|<script|<img", text)
    assert (text.count("<svg"), text.count("</svg>"), html.escape(NAME) in text) == (2, 2, True)


@pytest.mark.long
@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_a_browser_shows_it(hostile, browser):
    with page(browser, (hostile / "c.html").as_uri()) as tab:
        assert NAME in tab.text("table") and not tab.all("img")
        assert [svg.rect["height"] > 100 for svg in tab.all("svg")] == [True, True]


@pytest.mark.long
def test_a_phone_shows_the_ranked_figure_and_paper_loses_no_setting(tmp_path):
    names = [f"a_setting_with_a_long_name_{n:02d}" for n in range(14)]
    for run in range(3):
        write_run(tmp_path / f"run-{run}", run, **dict.fromkeys(names, 7000 + run))
    compare(tmp_path, tmp_path / "c.html")
    with page("chromium", (tmp_path / "c.html").as_uri(), PHONE) as tab:
        ranked = tab.find("th:nth-child(2)")
        assert ranked.text == "return_mean" and ranked.rect["x"] + ranked.rect["width"] < PHONE[0]
        printed = " ".join(tab.printed())
    assert all(f"{name}={7000 + run}" in printed for name in names for run in range(3))
    assert "t,rankedby" in printed


def test_the_picture_has_a_curve_for_each_group(hostile):
    compare(hostile, hostile / "c.png")
    pixels = np.asarray(Image.open(hostile / "c.png").convert("RGB"))
    assert min((pixels == colour).all(-1).sum() for colour in map(ImageColor.getrgb, LINES[:2])) > 500


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("run.json", "{", "not valid JSON"),
        ("run.json", '{"format": 2}', "format 2"),
        ("metrics.jsonl", '{"steps": "a"}\n', "damaged at line 1"),
        ("metrics.jsonl", "", "has logged anything"),
        ("sweep.json", "[]", "damaged"),
    ],
)
def test_a_damaged_folder_is_refused(file, text, message, tmp_path):
    write_run(tmp_path / "r", 1)
    (tmp_path / "r" / file).write_text(text)
    with pytest.raises(InputError, match=message):
        compare(tmp_path / "r", tmp_path / "c.html")
    assert not (tmp_path / "c.html").exists()


def test_so_are_a_wrong_path_metric_or_output(tmp_path):
    with pytest.raises(InputError, match="is not a run"):
        compare(tmp_path)
    write_run(tmp_path / "r", 1)
    with pytest.raises(InputError, match="nearest is 'return_mean'"):
        compare(tmp_path, metric="return")
    with pytest.raises(InputError, match=r"\.html or \.png or \.pdf"):
        compare(tmp_path, tmp_path / "c.svg")
