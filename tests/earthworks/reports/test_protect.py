import shutil

import pypdf.annotations
import pytest
from drafting import small_plan
from matplotlib.figure import Figure
from reported import trench_plan
from support import ROOT

from spadework.earthworks.reports import DOCUMENTS, save_plan, write_plan, write_report
from spadework.earthworks.reports.protect import metadata, replaceable
from spadework.earthworks.reports.write import check_destination, deliver
from spadework.utils.charts import figure
from spadework.utils.errors import InputError

STORED = ROOT / "tests" / "stored"
THEIRS = {
    "drawing.json": (ROOT / "examples" / "plot.geojson").read_bytes(),
    "run.json": (STORED / "run-ppo-1" / "run.json").read_bytes(),
    "survey.csv": b"# for spadework plan\n1,500000,6700000,12.5\n",
    "plot.geojson": (ROOT / "examples" / "plot.geojson").read_bytes(),
    "plot.dxf": (ROOT / "examples" / "plot.dxf").read_bytes(),
    "index.html": b"<!doctype html><title>Dig plan</title><p>Made with spadework plan",
    "photo.png": (ROOT / "docs" / "images" / "report.png").read_bytes(),
    "contract.pdf": b"%PDF-1.4\n<< /Creator (Writer) >>\n%%EOF\n",
}


def write(plan, path):
    (write_plan if path.suffix == ".json" else write_report)(plan, path)


@pytest.mark.parametrize("name", THEIRS)
def test_our_file_is_replaced_only_by_its_own_kind_and_theirs_never(tmp_path, name):
    path, plan = tmp_path / name, trench_plan(0)
    write(plan, path)
    assert [replaceable(path, kind) for kind in ("plan", "terra", "quantities")] == [True, False, False]
    path.write_bytes(THEIRS[name])
    with pytest.raises(InputError, match="not a file that spadework wrote"):
        write(plan, path)
    with pytest.raises(InputError, match="not a file that spadework wrote"):
        save_plan(plan, path)
    assert path.read_bytes() == THEIRS[name]


@pytest.mark.parametrize("format", ["tender", "xlsx", "landxml", "design", "setting-out", "geotiff"])
def test_no_document_replaces_a_users_file_or_another_document(tmp_path, format):
    suffix, plan = DOCUMENTS[format].suffix, trench_plan(0)
    for _ in range(2):
        write_report(plan, path := tmp_path / f"a{suffix}", format=format)
    assert not replaceable(path, "plan") and not replaceable(path, "quantities")
    path.write_bytes(b"point,easting,northing,level\n1,2,3,4\n")
    with pytest.raises(InputError, match="not a file that spadework wrote"):
        write_report(plan, path, format=format)


@pytest.mark.parametrize("incremental", [False, True])
def test_sheets_that_someone_has_marked_up_are_theirs(tmp_path, incremental):
    write_report(trench_plan(0), path := tmp_path / "a.pdf", overlay_only=True)
    marked = pypdf.PdfWriter(pypdf.PdfReader(path), incremental=incremental)
    marked.add_annotation(0, pypdf.annotations.Text(text="Approved", rect=(0, 0, 9, 9)))
    marked.write(path)
    assert not replaceable(path, "plan")


def test_terras_format_and_ours_do_not_replace_each_other(tmp_path):
    ours, terra, plan = tmp_path / "ours.json", tmp_path / "terra.json", small_plan(tmp_path)
    shutil.copyfile(STORED / "plan-site-1.json", ours)
    for _ in range(2):
        write_plan(plan, ours)
        write_plan(plan, terra, "terra")
    for path, format in ((ours, "terra"), (terra, None)):
        with pytest.raises(InputError, match="choose another name"):
            check_destination(path, tmp_path / "plot.geojson", 1, format)


def test_our_dxf_is_theirs_once_a_cad_program_has_saved_it(tmp_path):
    write_plan(trench_plan(0), path := tmp_path / "a.dxf")
    path.write_bytes(path.read_bytes().replace(b"$LASTSAVEDBY\n  1\nezdxf", b"$LASTSAVEDBY\n  1\nanna"))
    assert not replaceable(path, "plan")


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_matplotlib_writes_the_stamp(tmp_path, suffix):
    Figure().savefig(path := tmp_path / f"a.{suffix}", metadata=metadata(path, "quantities"))
    assert replaceable(path, "quantities") and not replaceable(path, "plan")


def test_the_picture_of_work_left_makes_way_for_a_users_file(tmp_path):
    (tmp_path / "a-left.png").write_bytes(THEIRS["photo.png"])
    assert deliver([trench_plan(0)], tmp_path / "a.json", None)[0][1] == tmp_path / "a-left-2.png"
    assert (tmp_path / "a-left.png").read_bytes() == THEIRS["photo.png"]


def test_the_same_chart_gives_the_same_svg(tmp_path):
    paths = tmp_path / "a.svg", tmp_path / "b.svg"
    for path in paths:
        with figure(path, 2, 2, metadata=metadata(path, "quantities")) as sheet:
            sheet.subplots().plot([0, 1])
    assert paths[0].read_bytes() == paths[1].read_bytes()
