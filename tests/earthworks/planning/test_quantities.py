import csv

import numpy as np
import pytest
import shapely
from shapely import LineString, box
from support import command, shared

from spadework.cli import main
from spadework.earthworks.model.feature import Feature
from spadework.earthworks.model.job import Job, Shape, SiteLayout
from spadework.earthworks.model.machine import Truck
from spadework.earthworks.model.soil import SOILS, Soil
from spadework.earthworks.model.surface import Heaped, Level, Tin
from spadework.earthworks.planning.design import Design
from spadework.earthworks.planning.design_check import design_findings
from spadework.earthworks.planning.measure import measure
from spadework.earthworks.planning.quantities import quantities
from spadework.earthworks.planning.segments import Segments
from spadework.utils.errors import InputError

EARTH = Soil(**SOILS["earth"])
FLOOR = box(0, 0, 20, 10)


def near(value):
    return pytest.approx(value, rel=5e-4, abs=1e-6)


def part(kind="pit", floor=FLOOR, **more):
    pairs = {key: (more[key],) * 2 for key in ("depth", "level") if np.isscalar(more.get(key))}
    return Feature(**{"name": kind, "kind": kind, "floor": floor} | more | pairs)


def trench(*points, width=0.6, **more):
    line = LineString(points)
    return part("trench", line.buffer(width / 2, cap_style="flat", join_style="mitre"), line=line, **more)


def job(*features, ground=None, topsoil=0.0, **site):
    soil = EARTH.model_copy(update={"topsoil": topsoil})
    return Job(ground=ground or Level(), soil=soil, features=features, site=SiteLayout(**site))


def profile(*section):
    """Ground with these (x, level) points, the same from y = -50 to 50."""
    points = np.array([(x, y, z) for x, z in section for y in (-50, 50)], float)
    return Tin(points=points, faces=np.arange(len(points) - 2)[:, None] + np.arange(3))


SLOPE = profile((-40, 98), (80, 104))


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_a_battered_pit_has_round_corners_at_any_size(scale):
    floor = box(24e6, 6e6, 24e6 + 20 * scale, 6e6 + 10 * scale)
    found = quantities(job(part(floor=floor, depth=3 * scale, sides=1)))
    assert found.cut_m3 / scale**3 == near(898.27)
    assert found.area_m2 / scale**2 == near(380 + 9 * np.pi)
    assert found.max_depth_m == near(3 * scale)


@pytest.mark.parametrize("angle", [0, 0.4, 0.401, 1])
def test_a_long_thin_trench_with_a_fall(angle):
    drain = trench((0, 0), 2000 * np.array([np.cos(angle), -np.sin(angle)]), width=0.3, depth=(0.6, 1.2))
    assert quantities(job(drain)).cut_m3 == near(2000 * 0.3 * 0.9)


def test_the_cut_and_fill_of_one_triangle():
    ground = Tin(points=np.array([[0, 0, 3], [10, 0, -1], [0, 10, -1.0]]), faces=np.array([[0, 1, 2]]))
    found = quantities(job(part("pad", ground.outline, level=0), ground=ground))
    assert (found.cut_m3, found.fill_m3, found.findings[0].rule) == (near(28.125), near(11.458), "faces")


def test_topsoil_comes_off_first_and_a_shortfall_is_an_import():
    found = quantities(job(part("pad", box(12, 0, 32, 15), level=101), ground=SLOPE, topsoil=0.15))
    assert found.total[1:5] == near((30.375, 45.375, 45, 30.375 - 45.375 / 0.9))
    assert found.loads == 2


def test_a_pit_is_never_filled_where_it_meets_the_topsoil():
    found = quantities(job(part(depth=3.2, sides=1), topsoil=0.2))
    assert (found.cut_m3, found.fill_m3) == (near(898.27), 0)


def test_depth_follows_the_ground_and_a_fall_tilts_the_floor():
    assert quantities(job(part(depth=1), ground=SLOPE)).cut_m3 == near(200)
    found = quantities(job(part(level=-1, fall=(0.02, 0))))
    assert (found.cut_m3, found.max_depth_m) == (near(200), near(1.2))


def test_shared_soil_counts_once_for_the_lowest_level():
    found = quantities(
        job(part(depth=1), trench((10, 5), (30, 5), depth=1.2), trench((5, 5), (15, 5), depth=0.5))
    )
    assert [each.cut_m3 for each in found.features] == near([194, 14.4])


def test_a_pile_is_cut_with_the_pit_under_it():
    ground = Heaped(base=Level(), areas=(box(-5, -5, 10, 10),), heights=(0.3,))
    assert quantities(job(part(level=-1), ground=ground)).cut_m3 == near(230)


def test_a_pit_is_battered_up_through_fill():
    found = quantities(job(part(level=-1, sides=1), part("pad", box(-10, -10, 30, 20), level=2)))
    assert found.cut_m3 - found.fill_m3 == near(898.27 - 2400)


def test_a_bank_of_fill_does_not_notch_the_terrace_above():
    terraces = part("pad", level=1, fill_sides=2), part("pad", box(20, 0, 30, 10), level=2, fill_sides=2)
    assert Design(job(*terraces)).at(np.array([[19.0, 5], [21, 5], [21, 11]])).design == near([1, 2, 1.5])


def test_a_batter_runs_until_it_meets_the_ground_and_no_further():
    hill = profile((-60, 0), (24, 0), (25, 30), (60, 30))
    assert quantities(job(part(level=-3, sides=1), ground=hill)).cut_m3 == near(898.27)
    far = Design(job(part(level=-3, sides=100)))
    assert far.extents[0].bounds == pytest.approx((-300, -300, 320, 310), abs=0.01)


def test_nearest_points_agree_with_shapely():
    random = np.random.default_rng(0)
    ring = np.exp(2j * np.pi * np.arange(300) / 300) * random.uniform(8, 10, 300)
    shape, points = shapely.Polygon(np.c_[ring.real, ring.imag]), random.uniform(-15, 15, (5000, 2))
    away = np.hypot(*(Segments(shape).nearest(points) - points).T)
    np.testing.assert_allclose(away, shapely.distance(shape.boundary, shapely.points(points)), atol=1e-9)


def test_balance_allows_for_shrink():
    found = quantities(job(part("pad", level=0, balance=True), ground=SLOPE))
    assert found.balance_level == pytest.approx(100 + 1 / (1 + 0.9**-0.5), abs=1e-4)
    assert (found.export_m3, found.loads) == (0, 0)
    with pytest.raises(InputError, match="no level of pad balances"):
        quantities(job(part("pad", box(30, 0, 31, 1), level=0, balance=True), part(depth=3)))


def test_loads_go_by_whichever_binds():
    hole = job(part("pit", box(0, 0, 10, 4.463), depth=1))
    by_volume = hole.model_copy(update={"trucks": Truck(body=3)})
    assert (quantities(hole).loads, quantities(by_volume).loads) == (5, 19)


CUTTING = profile((0, 0), (10, -2), (11, 0))
WALL = (Shape(name="wall", geometry=box(20, -20, 21, 20)),)


@pytest.mark.parametrize(
    ("case", "rule", "words", "value"),
    [
        (job(part(depth=2)), "faces", "steeper than earth", 2),
        (job(part(depth=2, sides=0.5)), "faces", "steeper than earth", 2),
        (job(part(level=99.5), ground=SLOPE), "faces", "face of cut", 1.5),
        (job(part("pad", level=2, sides=1)), "faces", "face of fill", 2),
        (job(part("surface", CUTTING.outline, surface=CUTTING, sides=1)), "faces", "within its surface", 2),
        (job(part(depth=5.5, sides=1)), "faces", "engineer", 5.5),
        (job(part(depth=3, sides=1), boundary=box(-9, -9, 22, 19)), "faces", "boundary", 1),
        (job(part(depth=0.4, sides=1), obstacles=WALL), "faces", "obstacle", 0.4),
        (job(part(floor=box(70, 0, 90, 10), depth=1), ground=SLOPE), "ground", "50.0%", 100),
        (job(part(floor=box(0, 0, 1, 49), depth=3, sides=1), ground=SLOPE), "ground", "off the survey", 2.04),
        (job(part(level=96.5, sides=1)), "ground", "another datum", 96.5),
        (job(part(level=0.5)), "ground", "cuts nothing", 0.5),
    ],
)
def test_each_fault_is_an_error_with_its_place_and_size(case, rule, words, value):
    (finding,) = design_findings(Design(case))
    assert (finding.rule, finding.severity) == (rule, "error") and words in finding.message
    assert finding.value == pytest.approx(value, abs=0.06) and finding.place
    assert quantities(case).ok == (rule == "faces")


@pytest.mark.parametrize(
    "case",
    [
        job(part(depth=1.25), obstacles=WALL, boundary=FLOOR),
        job(part(depth=6, shored=True)),
        job(part(depth=4.9, sides=1), trench((60, 5), (20, 5), width=6, depth=(0, 4.9), sides=1)),
        job(part(depth=1), part(floor=box(5, 3, 9, 7), depth=2)),
        job(trench((10, 0), (20, 8), depth=1), obstacles=WALL),
    ],
)
def test_sound_designs_have_no_findings(case):
    assert design_findings(Design(case)) == []


@pytest.fixture
def surveys(tmp_path):
    """A square of 50, at 87.6 with one corner at 88.6, and a wider one at 90."""
    before, after = tmp_path / "before.csv", tmp_path / "after.csv"
    before.write_text("x,y,z\n0,0,87.6\n50,0,87.6\n50,50,88.6\n0,50,87.6\n25,25,87.85\n")
    after.write_text("x,y,z\n0,0,90\n100,0,90\n100,50,90\n0,50,90\n")
    return before, after


def test_two_surveys_are_measured_over_their_overlap(capsys, surveys):
    status, found = command(capsys, "quantities", *surveys, "--set", "units=ft", "soil.shrink=0")
    assert (status, found["cut_m3"], found["export_m3"]) == (0, 0, near(-199.07 * 0.9144**3))
    assert "50.0% of it" in found["findings"][-1]["message"]


@pytest.mark.parametrize("suffix", [".csv", ".svg"])
def test_files_hold_the_findings_and_replace_only_their_own_kind(surveys, tmp_path, suffix):
    words = [
        "quantities",
        *map(str, surveys),
        "--set",
        "units=m",
        "-o",
        str(out := tmp_path / f"out{suffix}"),
    ]
    assert (main(words), main(words)) == (0, 0)
    assert "50.0% of it" in out.read_text("utf-8") and "Groundwater" in out.read_text("utf-8")
    out.write_text("a survey")
    assert (main(words), out.read_text()) == (2, "a survey")


def test_the_generated_jobs():
    folder = shared("earthworks", "jobs", "generated")
    for name, cut, fill in list(csv.reader((folder / "answers.csv").read_text().split()))[1:]:
        found = measure(folder / name / "job.yaml")
        assert found.total[1:3] == pytest.approx((float(cut), float(fill)), rel=5e-4, abs=0.005), name
        assert [each.rule for each in found.findings] == ["reach"] * name.startswith("deep"), name


@pytest.mark.parametrize(
    ("before", "after", "cut", "area"),
    [
        ("m3-terrain", "m3", 7810.30, 22249.89),
        ("m3-terrain", "y10", 40.78, 191.93),
        ("m3-rockbed", "m3", 448.08, 1140.73),
    ],
)
def test_real_surfaces(before, after, cut, area):
    folder = shared("earthworks", "real-files")
    found = measure(folder / f"inframodel-{before}.xml", folder / f"inframodel-{after}-formation.xml")
    assert (found.cut_m3, found.area_m2) == near((cut, area))
