import pytest
from drafting import small_plan
from support import ROOT, command

from spadework.earthworks.grid.plans.plan import save_plan


@pytest.fixture
def plan(tmp_path):
    save_plan(small_plan(tmp_path), tmp_path / "plan.json")
    return tmp_path / "plan.json"


@pytest.mark.parametrize(
    ("name", "flags", "start"),
    [
        ("a.HTML", [], b"<!doctype html>"),
        ("a.png", ["--steps", "2", "--overlay-only"], b"\x89PNG"),
        ("a.csv", [], b"step,action"),
        ("a.json", ["--format", "terra"], b'{"schema_version": 2'),
    ],
)
def test_report(capsys, plan, name, flags, start):
    status, reply = command(capsys, "report", plan, "-o", plan.with_name(name), *flags)
    assert (status, reply["complete"], reply["dug_m3"], reply["travel_m"]) == (0, True, 11.34375, 8.25)
    assert plan.with_name(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("source", "name", "flags", "message"),
    [
        ("plan.json", "a.docx", [], "must end in .html"),
        ("plan.json", "plan.json", ["--format", "terra"], "the plan itself"),
        ("plan.json", "a.html", ["--steps", "1-2"], "are for .png and .pdf"),
        ("plan.json", "a.png", ["--steps", "5-2"], "a range such as"),
        ("plan.json", "plot.geojson", [], "not a file that spadework wrote"),
        ("plot.geojson", "a.html", [], "not a plan"),
        ("none.json", "a.html", [], "does not exist"),
    ],
)
def test_bad_input_changes_nothing(capsys, plan, source, name, flags, message):
    before = {path: path.read_bytes() for path in plan.parent.iterdir()}
    status, reply = command(capsys, "report", plan.with_name(source), "-o", plan.with_name(name), *flags)
    assert status == 2 and message in reply["error"]
    assert {path: path.read_bytes() for path in plan.parent.iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("drawing", "machine"), [("plot.geojson", "tracked"), ("plot.dxf", ROOT / "examples" / "machine.yaml")]
)
def test_the_example_from_drawing_to_page(capsys, tmp_path, drawing, machine):
    plan = tmp_path / "plan.json"
    assert command(capsys, "plan", ROOT / "examples" / drawing, "--machine", machine, "-o", plan)[0] == 0
    status, reply = command(capsys, "report", plan, "-o", tmp_path / "plan.html")
    assert status == 0 and reply["ok"]
    assert reply["dug_m3"] == pytest.approx(13 * 8 + 6 * 4 + 0.6 * 14.7, rel=0.02)
