"""Files for site equipment, read back with ElementTree, ezdxf, csv and GDAL, and measured."""

import csv
import math
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from reported import CORNER, at, box, pad_plan, trench_plan
from support import ROOT, shared

from spadework.earthworks import generator
from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.frame import Frame
from spadework.earthworks.model.job import UNMODELLED
from spadework.earthworks.model.progress import AsDug
from spadework.earthworks.planning.measure import measure
from spadework.earthworks.readers.ground import SurfaceSource, read_surface
from spadework.earthworks.reports import write_report
from spadework.earthworks.reports.quantities import write_quantities

BASEMENT = 20 * 14 * 3.5 + 34 * 3.5**2 + math.pi * 3.5**3 / 3
DEGREES = Frame(centre=(10, -10), matrix=((70_000, 0), (0, 111_000)), units="degrees", crs="EPSG:4326")
FRAMES = {  # and the metres in a unit of height
    "metres": (Frame(crs="EPSG:3067"), 1),
    "survey feet": (Frame.scaled("us-ft", "EPSG:2263"), 1200 / 3937),
    "local millimetres": (Frame.scaled("mm"), 0.001),
    "degrees": (DEGREES, 1),
}


def basement(frame):
    pit = Feature(name="Basement <&>", kind="pit", floor=box(10, 7, 30, 21), depth=(3.5, 3.5), sides=1)
    return measure(trench_plan(0, frame=frame).job.model_copy(update={"features": (pit,)}))


def surfaces(path):
    """[face, corner, xyz] for each, by name."""
    found = {}
    for surface in ElementTree.parse(path).iterfind(".//{http://www.landxml.org/schema/LandXML-1.2}Surface"):
        points = {each.get("id"): each.text.split() for each in surface.iterfind(".//{*}P")}
        faces = [[points[id] for id in each.text.split()] for each in surface.iterfind(".//{*}F")]
        found[surface.get("name")] = np.array(faces, float)[..., [1, 0, 2]]
    return found


def cut_and_fill(faces, job, height=1):
    """Between triangles in the drawing's coordinates and the job's ground, from 136 points in each."""
    corners = np.dstack([job.frame.to_metres(faces[..., :2]), faces[..., 2] * height])
    sides = corners[:, 1:] - corners[:, :1]
    areas = np.cross(sides[:, 0], sides[:, 1])[:, 2] / 2
    weights = np.array([(a, b, 15 - a - b) for a in range(16) for b in range(16 - a)]) + 1 / 3
    points = weights / 16 @ corners
    depths = job.ground.levels(points.reshape(-1, 3)[:, :2]).reshape(len(faces), -1) - points[..., 2]
    return [np.nan_to_num(sign * depths).clip(0).mean(1) @ areas for sign in (1, -1)]


def raster_volumes(path, square_metres=1.0, height=1.0):
    with rasterio.open(path) as raster:
        depths = raster.read(1, masked=True).filled(0) * math.prod(raster.res) * square_metres * height
    return [depths.clip(0).sum(dtype=float), -depths.clip(None, 0).sum(dtype=float)]


@pytest.mark.parametrize("name", FRAMES)
def test_each_file_holds_the_basement_in_the_inputs_grid_and_units(tmp_path, name):
    frame, height = FRAMES[name]
    found, floor = basement(frame), box(10, 7, 30, 21)
    for file in "a.xml", "a.dxf", "a.tif":
        write_quantities(found, tmp_path / file)
    write_quantities(found, tmp_path / "a.csv", "setting-out")
    job, drawing = found.design.job, ezdxf.readfile(tmp_path / "a.dxf")

    faces = np.array([[corner.xyz for corner in face.wcs_vertices()] for face in drawing.query("3DFACE")])
    for each in faces, surfaces(tmp_path / "a.xml")["Design"]:
        assert cut_and_fill(each, job, height) == pytest.approx([BASEMENT, 0], abs=1)
    (outline,) = drawing.query("POLYLINE[layer=='DESIGN_FLOOR']")
    corners = np.array([point.xyz for point in outline.points()])
    assert shapely.Polygon(frame.to_metres(corners[:, :2])).hausdorff_distance(floor) < 1e-3
    assert corners[:, 2] * height == pytest.approx(-3.5, abs=1e-3)

    area = abs(np.linalg.det(frame.matrix))
    assert raster_volumes(tmp_path / "a.tif", area, height) == pytest.approx([BASEMENT, 0], abs=0.5)
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert (raster.crs and raster.crs.to_string()) == frame.crs
        places = frame.to_drawing([at(20, 14), at(31, 14), at(20, 23), at(33.4, 24.4)])
        depths = [each[0] * height for each in raster.sample(places)]
        assert depths == pytest.approx([3.5, 2.5, 1.5, raster.nodata * height], abs=0.03)

    rows = list(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8").splitlines()))
    for row in rows:
        away = floor.distance(shapely.Point(frame.to_metres([float(row["easting"]), float(row["northing"])])))
        expected = {"FLOOR": (0, -3.5, 3.5), "CREST": (3.5, 0, 0)}[row["code"]]
        assert (away, float(row["level"]) * height, float(row["cut"]) * height) == pytest.approx(
            expected, abs=0.005
        )
    assert sum(row["code"] == "FLOOR" for row in rows) == 8


def test_our_own_reader_takes_the_surface_back_from_feet(tmp_path):
    write_quantities(basement(Frame.scaled("ft")), tmp_path / "a.xml")
    surface = read_surface(SurfaceSource(file=str(tmp_path / "a.xml"))).surface
    assert surface.levels(np.array([at(20, 14), at(31, 14)])) == pytest.approx([-3.5, -2.5], abs=0.005)


def test_a_system_without_a_code_is_described_in_full(tmp_path):
    crs = pyproj.CRS("+proj=tmerc +lon_0=24.5 +x_0=500000 +ellps=GRS80").to_wkt()
    write_quantities(found := basement(Frame(crs=crs)), tmp_path / "a.tif")
    write_quantities(found, tmp_path / "a.xml")
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.crs.to_dict()["lon_0"] == 24.5
    assert "24.5" in ElementTree.parse(tmp_path / "a.xml").find("{*}CoordinateSystem").get("ogcWktCode")


def test_each_days_surface_holds_the_work_done_by_then(tmp_path):
    write_report(plan := pad_plan(), tmp_path / "a.xml")
    found = {name: cut_and_fill(faces, plan.job) for name, faces in surfaces(tmp_path / "a.xml").items()}
    expected = {"Design": [54, 24], "Day 1": [30, 0], "Day 2": [54, 0], "Day 3": [54, 24]}
    assert found == {name: pytest.approx(volumes, abs=0.25) for name, volumes in expected.items()}
    write_report(plan, tmp_path / "a.tif")
    assert raster_volumes(tmp_path / "a.tif") == pytest.approx([54, 24], abs=0.01)


def test_the_map_of_a_job_under_way_takes_no_topsoil_off_ground_that_is_stripped(tmp_path):
    """A pit of 200 m² is dug to half its 2 m, so its topsoil has gone and 200 m³ are left."""
    soil, size = generator.SOIL.model_copy(update={"topsoil": 0.3}), (40, 30)
    whole = generator.job([generator.pit("Pit", shapely.box(10, 10, 30, 20), 2)], size, (0, 0), soil=soil)
    dug = generator.survey(size, lambda x, y: -1.0 * ((abs(x - 20) <= 10) & (abs(y - 15) <= 5)), step=1.0)
    found = measure(whole.model_copy(update={"as_dug": AsDug(surface=dug)}))
    write_quantities(found, tmp_path / "a.tif")
    assert found.cut_m3 == pytest.approx(200, rel=0.01)
    assert raster_volumes(tmp_path / "a.tif") == pytest.approx([found.cut_m3, 0], abs=0.1)


def test_vertical_faces_are_breaklines_and_a_partial_plan_stops_short(tmp_path):
    write_report(plan := trench_plan(1), tmp_path / "a.xml")
    found = {name: cut_and_fill(faces, plan.job)[0] for name, faces in surfaces(tmp_path / "a.xml").items()}
    assert found == pytest.approx({"Design": 4.8, "Day 1": 2.4}, abs=0.005)
    design = ElementTree.parse(tmp_path / "a.xml").find(".//{*}Surface")
    lines = [np.array(each.text.split(), float).reshape(-1, 3) for each in design.iterfind(".//{*}PntList3D")]
    assert sorted(set(line[:, 2]) for line in lines) in ([{0}, {-1}], [{-1}, {0}])
    for line in lines:
        assert shapely.Polygon(line[:, 1::-1]).hausdorff_distance(box(14, 9.7, 22, 10.3)) < 0.002


@pytest.mark.parametrize(
    ("name", "format"), [("a.xml", None), ("a.tif", None), ("a.dxf", "design"), ("a.csv", "setting-out")]
)
def test_the_verdict_leaves_with_each(tmp_path, name, format):
    write_report(trench_plan(tip_y=11, name="=1+1\x01"), tmp_path / name, format=format)
    assert all(words.encode() in (tmp_path / name).read_bytes() for words in ("Fails its check", UNMODELLED))
    if name == "a.csv":
        assert "'=1+1" in (tmp_path / name).read_text(encoding="utf-8")
    if name == "a.xml":
        assert ElementTree.parse(tmp_path / name).find("{*}Project").get("name") == "=1+1"


def test_the_plans_dxf_holds_the_design_too(tmp_path):
    write_report(plan := trench_plan(), tmp_path / "a.dxf")
    faces = [
        [each.xyz for each in face.wcs_vertices()]
        for face in ezdxf.readfile(tmp_path / "a.dxf").query("3DFACE")
    ]
    assert cut_and_fill(np.array(faces), plan.job)[0] == pytest.approx(4.8, abs=0.005)
    assert np.min(faces, axis=(0, 1))[:2] - CORNER == pytest.approx((14, 9.7), abs=0.002)


@pytest.mark.parametrize(
    "job",
    ["example", pytest.param("road", marks=pytest.mark.long), pytest.param("pad-2", marks=pytest.mark.long)],
)
def test_volumes_on_uneven_ground_are_the_quantities(tmp_path, job):
    if job == "example":
        found = measure(ROOT / "examples" / "sloping-plot" / "job.yaml")
    else:
        found = measure(
            shared("earthworks/jobs") / ("worked/road.yaml" if job == "road" else f"generated/{job}/job.yaml")
        )
    write_quantities(found, tmp_path / "a.xml")
    write_quantities(found, tmp_path / "a.tif")
    expected = pytest.approx([found.cut_m3, found.fill_m3], rel=0.005, abs=0.01)
    assert cut_and_fill(surfaces(tmp_path / "a.xml")["Design"], found.design.job) == expected
    assert raster_volumes(tmp_path / "a.tif") == expected
