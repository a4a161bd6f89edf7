"""Plans of each format that has been written must go on opening, with the same meaning."""

import json

import pytest
from support import ROOT

from spadework.earthworks.grid.plans.check import check_file


@pytest.mark.parametrize(
    ("name", "dug", "left", "position"),
    [
        ("plan-drawing-1.json", 16, {}, (500015.46875, 6700021.65625)),
        ("plan-site-1.json", 15, {"out of reach": 4}, (20.96875, 20.28125)),
    ],
)
def test_format_1(name, dug, left, position):
    path = ROOT / "tests" / "stored" / name
    plan, fault = check_file(path)
    assert fault is None and plan.complete == (not left) and plan.metrics["soil_dug"] == dug
    assert {reason: len(tiles) for reason, tiles in plan.left.items()} == left
    assert plan.waypoints[0].position == pytest.approx(position, abs=1e-6)
    written, stored = plan.to_json(), json.loads(path.read_text())
    assert all(written[key] == stored[key] for key in ("machine", "limits", "start", "actions", "site"))
