import json
import subprocess
import sys

import ezdxf
import pytest
from PIL import Image
from support import command, shared

from spadework.earthworks.grid.sites.store import load_sites


def test_generate_convert_and_show(capsys, tmp_path):
    first, terra, back, picture = (tmp_path / name for name in ("a.npz", "terra", "b.npz", "a.png"))
    options = "--count", 12, "--seed", 3, "--size", "48x80", "--dug", 0.5
    status, reply = command(capsys, "sites", "generate", "double", *options, "-o", first)
    assert (status, reply["sites"], reply["families"]) == (0, 12, {"double": 12})
    assert load_sites(first)[0].shape == (48, 80)
    assert command(capsys, "sites", "convert", first, "-o", terra)[1]["layout"] == "terra"
    assert (terra / "actions" / "img_12.npy").is_file()
    command(capsys, "sites", "convert", terra, "-o", back)
    assert back.read_bytes() == first.read_bytes()
    assert command(capsys, "sites", "show", terra, "--count", 4, "-o", picture)[1]["shown"] == [0, 3, 6, 9]
    assert command(capsys, "sites", "show", terra, "--first", 10, "-o", picture)[1]["shown"] == [10, 11]
    with Image.open(picture) as image:
        assert image.format == "PNG"


def test_generate_from_footprints(capsys, tmp_path):
    metre = 1 / 111_000  # degrees, at the equator
    ring = [[10 + x * metre, y * metre] for x, y in ((0, 0), (15, 0), (15, 10), (0, 10), (0, 0))]
    feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    town, out = tmp_path / "town.geojson", tmp_path / "a.npz"
    town.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert (
        command(capsys, "sites", "generate", "foundations", "--footprints", town, "--count", 3, "-o", out)[0]
        == 0
    )
    assert [s.to_dig.sum() * s.tile_size**2 for s in load_sites(out)] == pytest.approx([150] * 3, rel=0.06)


def test_import_takes_overrides(capsys, tmp_path):
    drawing = ezdxf.new(units=0)
    corners = [(0, 0), (11000, 0), (11000, 5500), (0, 5500)]
    drawing.modelspace().add_lwpolyline(corners, close=True, dxfattribs={"layer": "C-EXC.1"})
    drawing.saveas(tmp_path / "plot.dxf")
    options = "--units", "mm", "--layer", "C-EXC.1=dig", "--depth", 2, "--set", "tile_size=0.55"
    status, reply = command(
        capsys, "sites", "import", tmp_path / "plot.dxf", *options, "-o", tmp_path / "a.npz"
    )
    assert (status, reply["dig_volume_m3"]) == (0, pytest.approx(121, rel=0.02))
    (site,) = load_sites(tmp_path / "a.npz")
    assert (site.tile_size, site.survey.depth, list(site.start)) == (0.55, 2, reply["start"])


def test_an_imported_site_equals_its_drawing(capsys, tmp_path):
    drawing = shared("earthworks", "drawings", "house.geojson")
    command(capsys, "sites", "import", drawing, "-o", tmp_path / "a.npz")
    (saved,), (direct,) = load_sites(tmp_path / "a.npz"), load_sites(drawing)
    assert (saved.survey, saved.start) == (direct.survey, direct.start)
    assert (saved.target == direct.target).all()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("generate singel -o new/b.npz", "nearest is 'single'"),
        ("generate single --count 0 -o b.npz", "above 0"),
        ("generate single --size big -o b.npz", "--size"),
        ("generate single -o .", "already exists"),
        ("generate foundations --footprints none.geojson -o b.npz", "none.geojson"),
        ("convert a.npz -o a.npz", "the input"),
        ("convert . -o all.npz", "the input"),
        ("show a.npz -o a.jpg", ".png"),
        ("show a.npz --first 2 -o a.png", "from 0 to 1"),
        ("show none.npz -o a.png", "no such file"),
        ("import none.dxf -o a.npz", "none.dxf"),
        ("import none.dxf --layer dig -o b.npz", "NAME=ROLE"),
        ("import none.dxf --set dept=2 -o b.npz", "nearest is 'depth'"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(capsys, tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    command(capsys, "sites", "generate", "single", "--count", 2, "-o", "a.npz")
    before = (tmp_path / "a.npz").read_bytes()
    status, reply = command(capsys, "sites", *line.split())
    assert status == 2 and cause in reply["error"]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_generating_loads_no_heavy_library(tmp_path):
    script = (
        "import sys; from spadework.cli import main;"
        "status = main(['sites', 'generate', 'single', '--count', '1', '-o', 'a.npz']);"
        "print(status, {'jax', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("0 set()\n")
