"""`options` and `--as-dug` as a user meets them."""

import csv

import numpy as np
import pytest
from drafting import new_dxf
from support import command

from spadework import earthworks
from spadework.cli import main
from spadework.earthworks.planning import options
from spadework.earthworks.reports.options import notes

JOB = """\
drawing: {file: plot.dxf}
site: {gate: [0, 0]}
work: [{name: "=Pit", pit: PIT, depth: 3, sides: shored}]
plant: {excavators: [14t]}
trucks: {count: 1, round_trip_minutes: 180}
rates: {excavator_day: {3t: 100, 14t: 500, 21t: 650}, load: 200}
"""


@pytest.fixture
def path(tmp_path):
    document, space = new_dxf()
    space.add_lwpolyline([(10, 10), (15, 10), (15, 14), (10, 14)], close=True, dxfattribs={"layer": "PIT"})
    document.saveas(tmp_path / "plot.dxf")
    (tmp_path / "job.yaml").write_text(JOB)
    return tmp_path / "job.yaml"


def test_options_are_ranked_and_a_partial_plan_comes_last(path, capsys, monkeypatch):
    plans, plan_job, out = [], options.plan_job, path.with_name("options.csv")
    monkeypatch.setattr(options, "plan_job", lambda *given: plans.append(1) or plan_job(*given))
    words = "--vary", "plant.excavators=3t,14t", "trucks.count=[1, 6]", "-o", out
    status, said = command(capsys, "options", path, *words)
    found = [(each["name"][:13], each["ok"], each["days"], each["cost"]) for each in said["options"]]
    assert found[:2] == [("14t, 6 trucks", True, 1, 500 + 1200), ("14t, 1 truck,", True, 2, 1000 + 1200)]
    assert status == 0 and len(plans) == 2 and [ok for _, ok, _, _ in found[2:]] == [False, False]
    assert [row["cost"] for row in csv.DictReader(out.read_text().splitlines())][:2] == ["1700.0", "2200.0"]
    best = said["options"][0]
    assert earthworks.plan(path, **best["settings"]).programme.hours == best["hours"]


@pytest.mark.long
def test_the_usual_options_are_the_same_on_one_core_and_on_two(path, monkeypatch):
    found = earthworks.options(path)
    assert {each.name.partition(",")[0] for each in found} == {"14t", "21t"}  # 8t has no price
    assert any(each.settings == {"spoil.to": "beside"} for each in found)
    monkeypatch.setattr(options, "_WORTH_A_PROCESS", 0)
    assert earthworks.options(path) == found


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--vary", "trucks.count"], "KEY=A,B"),
        (["--vary", "trucks.count="], "a list of values"),
        (["--vary", "trucks.cuont=1,2"], "the nearest is 'trucks.count'"),
        (["--vary", f"trucks.count={list(range(1, 300))}"], "the limit is 200"),
        (["-o", "options.pdf"], ".csv"),
    ],
)
def test_bad_options_are_refused(path, capsys, words, message):
    status, said = command(capsys, "options", path, *words)
    assert status == 2 and message in said["error"]


def test_an_as_dug_survey_gives_progress_and_a_plan_of_the_rest(path, capsys):
    x, y = np.mgrid[8.1:18:0.2, 8.1:16:0.2].reshape(2, -1)
    path.write_text(JOB.replace("depth: 3", "depth: 0.9"))
    z = -1.2 * ((x > 13) & (x < 15) & (y > 10) & (y < 14))
    np.savetxt(survey := path.with_name("dug.csv"), np.c_[x, y, z], "%.2f", ",", header="e,n,z", comments="")
    status, said = command(capsys, "quantities", path, "--as-dug", survey)
    assert status == 0 and said["cut_m3"] == pytest.approx(12 * 0.9, rel=0.02)
    assert said["progress"]["over_dig_m3"] == pytest.approx(8 * 0.3, rel=0.01)
    assert main(["plan", str(path), "--as-dug", str(survey), "-o", str(path.with_name("rest.json"))]) == 0
    text = capsys.readouterr().out
    assert "over-dug by 2.40 m³" in text and "Cut left m³" in text and "loads 1," in text


def test_an_assumption_of_one_option_names_it(path):
    ranked = earthworks.options(path, {"plant.output": [10, 20]})
    measured = [note for note in notes(ranked) if "a measured 10" in note]
    assert len(measured) == 1 and measured[0].startswith(f"For {ranked[1].name}: ")
