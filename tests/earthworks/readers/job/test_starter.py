import re

import ezdxf
import numpy as np
import pytest
from drafting import PIT, new_dxf
from support import ROOT

from spadework.cli import main
from spadework.earthworks.readers.drawings.settings import Reading
from spadework.earthworks.readers.job import read_job
from spadework.earthworks.readers.job.starter import starter
from spadework.utils.errors import InputError

PLOT = ROOT / "examples" / "sloping-plot"


def filled(path, **values):
    text = path.read_text(encoding="utf-8")
    for key, value in values.items():
        text = re.sub(rf"(?m)^( +{key}:)", rf"\1 {value}", text)
    path.write_text(text, encoding="utf-8")
    return read_job(path)


def test_the_command_writes_a_job_that_needs_only_its_sizes(tmp_path, capsys):
    words = [
        "job",
        str(PLOT / "plot.dxf"),
        str(PLOT / "survey.csv"),
        "-o",
        str(out := tmp_path / "a" / "job.yaml"),
    ]
    assert main(words) == 0
    assert (tmp_path / "a" / "job-layers.png").read_bytes().startswith(b"\x89PNG")
    assert '"SOAKAWAY": 1 LWPOLYLINE' in (text := out.read_text()) and 'file: "../' in text
    with pytest.raises(InputError, match=r"(?s)needs a `depth`.*needs a `width`"):
        read_job(out)
    job = filled(out, depth=1, width=0.6)
    kinds = {(each.name.split()[0], each.kind) for each in job.features}
    assert kinds == {("FOOTINGS", "trench"), ("DRAIN", "trench"), ("SOAKAWAY", "pit")}
    assert job.ground.kind == "tin"
    edited = out.read_text()
    assert main(words) == 2 and "already exists" in capsys.readouterr().err
    assert out.read_text() == edited


def test_roles_are_filled_in(tmp_path):
    (path := tmp_path / "job.yaml").write_text(
        starter(ROOT / "examples" / "plot.dxf", [], tmp_path, Reading()).text
    )
    job, alone = filled(path, depth=1), read_job(ROOT / "examples" / "plot.dxf", {"depth": 1})
    assert job.site == alone.site
    assert [each.floor.area for each in job.features] == pytest.approx(
        [each.floor.area for each in alone.features]
    )


def test_odd_names_stay_text_and_doubtful_units_are_left_blank(tmp_path):
    document = ezdxf.new(units=4)
    document.modelspace().add_lwpolyline(
        np.multiply(PIT, 40), close=True, dxfattribs={"layer": "#1 pit {ä} [no]"}
    )
    document.saveas(tmp_path / "yes.dxf")
    text = starter(tmp_path / "yes.dxf", [], tmp_path, Reading()).text
    assert "units=in makes it 10.2 x 6.1 m" in text
    (path := tmp_path / "job.yaml").write_text(text, encoding="utf-8")
    job = filled(path, depth=1, units="in")
    assert (job.title.name, job.features[0].name) == ("yes", "#1 pit {ä} [no]")


def test_an_existing_drain_is_not_work_and_only_a_trench_asks_for_a_width(tmp_path):
    document = ezdxf.new(units=6)
    document.modelspace().add_lwpolyline(PIT, close=True, dxfattribs={"layer": "Soak-away"})
    for layer in "Existing drain", "EX_DRAINAGE":
        document.modelspace().add_line((0, 0), (20, 0), dxfattribs={"layer": layer})
    document.saveas(tmp_path / "plot.dxf")
    found = starter(tmp_path / "plot.dxf", [], tmp_path, Reading())
    assert re.findall(r'(?m)^    (pit|trench): "(.*?)"', found.text) == [("pit", "Soak-away")]
    assert found.to_do == ["each depth or level"]


def test_a_drawing_with_no_work_by_name(tmp_path):
    new_dxf()[0].saveas(tmp_path / "plot.dxf")
    (path := tmp_path / "job.yaml").write_text(starter(tmp_path / "plot.dxf", [], tmp_path, Reading()).text)
    with pytest.raises(InputError, match="unknown layer 'LAYER'"):
        read_job(path)
