import pytest
import shapely
from drafting import PIT, PLOT, TILE, box, feature, read, read_plot, save_geojson
from shapely import affinity

from spadework.core.errors import InputError
from spadework.earthworks.grid.machine import Machine
from spadework.earthworks.grid.plans.check import first_fault
from spadework.earthworks.grid.plans.document import Limits
from spadework.earthworks.grid.plans.plan import make_plan
from spadework.earthworks.grid.plans.replay import replay

DIG = feature("dig", PIT)
EDGE = shapely.Polygon(PLOT).exterior


def outline(site):
    row, col, base, _ = site.start
    turned = affinity.rotate(shapely.box(-3.04, -1.75, 3.04, 1.75), 30 * base)
    return affinity.translate(turned, *site.survey.to_drawing([(col + 0.5) * TILE, (row + 0.5) * TILE]))


@pytest.mark.parametrize("machine", ["tracked", "wheeled"])
def test_the_machine_comes_in_at_the_edge_and_can_drive_on(tmp_path, machine):
    site = read_plot(tmp_path, DIG, machine=machine).site
    assert 0.5 <= outline(site).distance(EDGE) < 3
    assert replay(site, Machine(kind=machine), site.start, [0]).effective.all()


def test_a_road_is_preferred(tmp_path):
    road = shapely.LineString([(55, 38), (35, 38)])
    assert (
        outline(read_plot(tmp_path, DIG, feature("no_dump", road, width=6)).site).centroid.distance(road) < 3
    )


@pytest.mark.parametrize("role", ["obstacle", "utility"])
def test_the_start_is_on_the_side_of_the_work(tmp_path, role):
    barrier = shapely.LineString([(42, 0), (42, 44)])
    site = read_plot(tmp_path, DIG, feature(role, barrier), feature("no_dump", box(44, 0, 55, 44))).site
    assert outline(site).bounds[2] < 41.5


def test_a_fence_inside_the_boundary_is_the_edge(tmp_path):
    fence = shapely.LineString([*box(3, 3, 52, 41), (3, 3)])
    assert 0.5 <= outline(read_plot(tmp_path, DIG, feature("obstacle", fence)).site).distance(fence) < 3


def test_without_a_boundary_there_is_room_to_work(tmp_path):
    site = read(save_geojson(tmp_path, DIG), units="m").site
    assert not site.obstacles.any()
    assert site.survey.origin == pytest.approx((20 - 22, 26 + 22))  # 9.3 m of reach and two lengths


@pytest.mark.parametrize(
    ("start", "base"),
    [
        (feature("start", shapely.Point(10, 10), heading=180), 9),
        (feature("start", shapely.LineString([(10, 10), (5, 10)])), 6),
        (feature("start", box(8, 8, 12, 12)), 1),
    ],
)
def test_a_drawn_start(tmp_path, start, base):
    site = read_plot(tmp_path, DIG, start).site
    assert site.start[2] == base
    assert outline(site).centroid.distance(shapely.Point(10, 10)) < TILE


def test_a_start_in_the_gate_is_moved_inside(tmp_path):
    site = read_plot(tmp_path, DIG, feature("start", shapely.Point(40, 0))).site
    assert outline(site).distance(EDGE) >= 0.5 and outline(site).distance(shapely.Point(40, 0)) < 3
    assert any("was moved" in note for note in site.survey.notes)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ([feature("start", shapely.Point(5, 5)), feature("obstacle", box(4, 4, 6, 6))], "is on obstacle"),
        (
            [feature("start", shapely.Point(5, 5)), feature("start", shapely.Point(40, 5))],
            "more than one start",
        ),
        ([feature("start", shapely.Point(-50, 5))], "50 m outside the site"),
    ],
)
def test_refusals(tmp_path, features, message):
    with pytest.raises(InputError, match=message):
        read_plot(tmp_path, DIG, *features)


def test_no_room(tmp_path):
    path = save_geojson(tmp_path, feature("boundary", box(0, 0, 30, 4)), feature("dig", box(5, 1, 9, 3)))
    with pytest.raises(InputError, match="no room for the machine"):
        read(path, units="m")


@pytest.mark.parametrize("machine", ["tracked", "wheeled"])
@pytest.mark.parametrize("mark", [None, (40, 0), (0, 0)], ids=["chosen", "gate", "corner"])
@pytest.mark.parametrize("angle", [0, 17, 50])
def test_starts_pass_the_check_and_leave_room_to_turn(tmp_path, angle, mark, machine):
    shapes = [("boundary", shapely.Polygon(PLOT)), ("dig", shapely.Polygon(PIT))]
    shapes += [("start", shapely.Point(mark))] if mark else []
    features = [feature(role, affinity.rotate(shape, angle, (0, 0))) for role, shape in shapes]
    site = read(save_geojson(tmp_path, *features), machine, units="m").site
    turns = [[2]] if machine == "tracked" else [[steer, steer, way] for steer in (2, 3) for way in (0, 1)]
    tries = [moves + turn for moves in ([], [0], [1], [0, 0], [1, 1]) for turn in turns]
    plans = (make_plan(site, Machine(kind=machine), site.start, actions, Limits()) for actions in tries)
    assert any(first_fault(plan) is None for plan in plans)
