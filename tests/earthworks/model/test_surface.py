import numpy as np
import pytest
import shapely
from pydantic import TypeAdapter, ValidationError
from scipy.interpolate import LinearNDInterpolator, RegularGridInterpolator
from scipy.spatial import Delaunay

from spadework.earthworks.model.surface import Dem, Heaped, Level, Surface, Tin

FAR = np.array([24_525_791.991, 6_876_723.111])
SQUARE = np.array([(0, 0, 1), (10, 0, 2), (10, 10, 3), (0, 10, 2.0)])


def uneven(seed):
    """Faces from millimetres to hundreds of metres across, wound both ways."""
    random = np.random.default_rng(seed)
    plan = random.normal(size=(900, 2)) * np.repeat([0.02, 3, 200], 300)[:, None] + FAR
    mesh, heights = Delaunay(plan - FAR), random.uniform(0, 5, len(plan))
    faces = random.permuted(mesh.simplices, axis=1)
    return Tin(points=np.c_[plan, heights], faces=faces), LinearNDInterpolator(mesh, heights)


@pytest.mark.parametrize("seed", range(3))
def test_a_tin_agrees_with_scipy(seed):
    tin, scipy = uneven(seed)
    points = (
        np.random.default_rng(9).normal(size=(30_000, 2)) * np.repeat([0.02, 3, 400], 10_000)[:, None] + FAR
    )
    np.testing.assert_allclose(tin.levels(points), scipy(points - FAR), atol=1e-6)


def test_vertices_edges_and_the_outline_have_levels():
    tin, _ = uneven(0)
    np.testing.assert_allclose(tin.levels(tin.points[:, :2]), tin.points[:, 2], atol=1e-6)
    middles = tin.points[tin.faces[:, :2]].mean(1)
    np.testing.assert_allclose(tin.levels(middles[:, :2]), middles[:, 2], atol=1e-2)
    assert tin.outline.equals(shapely.multipoints(tin.points[:, :2]).convex_hull)
    assert np.isfinite(tin.levels(shapely.get_coordinates(tin.outline.segmentize(0.7)))).all()
    assert np.isnan(tin.levels(shapely.get_coordinates(tin.outline.buffer(0.001)))).all()
    assert np.isnan(tin.levels(np.array([(np.nan, 0), (0, 0)]))).all()


def test_holes_walls_and_repeated_faces():
    inner = SQUARE * (0.2, 0.2, 1) + (4, 4, 0)
    ring = [
        face for i in range(4) for face in ((i, (i + 1) % 4, i + 4), ((i + 1) % 4, (i + 1) % 4 + 4, i + 4))
    ]
    tin = Tin(
        points=np.r_[SQUARE, inner, [(0, 0, 9)]], faces=np.array([*ring, ring[0], (0, 0, 1), (0, 8, 1)])
    )
    assert tin.outline.area == pytest.approx(96)
    np.testing.assert_allclose(tin.levels(np.array([(5, 5), (5, 4), (5, 0)])), [np.nan, 1.5, 1.5])


def test_a_crop_keeps_the_levels_of_its_area():
    tin, _ = uneven(1)
    strip = shapely.LineString(FAR + np.array([(5, 5), (150, 170)])).buffer(2)
    points, part = shapely.get_coordinates(strip.segmentize(0.5)), tin.cropped(strip)
    assert len(part.faces) < len(tin.faces) / 5
    np.testing.assert_allclose(part.levels(points), tin.levels(points))
    nothing = tin.cropped(shapely.box(0, 0, 1, 1))
    assert nothing.outline.is_empty and np.isnan(nothing.levels(points)).all()


def test_a_dem_is_bilinear_and_covers_whole_cells():
    heights = np.random.default_rng(0).uniform(0, 5, (6, 8))
    dem = Dem(heights=heights, origin=(101, 211), steps=((2, 0), (0, -2)))
    points = np.random.default_rng(1).uniform((101, 201), (115, 211), (200, 2))
    scipy = RegularGridInterpolator((211 - 2 * np.arange(6), 101 + 2 * np.arange(8)), heights)
    np.testing.assert_allclose(dem.levels(points), scipy(points[:, ::-1]))
    assert dem.outline.equals(shapely.box(100, 200, 116, 212))
    inside = points[shapely.contains_xy(area := shapely.box(104, 203, 109.5, 208), points)]
    np.testing.assert_allclose(dem.cropped(area).levels(inside), dem.levels(inside))


def test_a_dem_has_no_level_in_an_empty_cell():
    dem = Dem(heights=np.array([(1, np.nan), (1, 1)]), origin=(0.5, 0.5), steps=((1, 0), (0, 1)))
    assert dem.outline.area == 3
    points = np.array([(1.1, 0.9), (1, 0.5), (0, 0), (2, 2), (2.01, 2), (-50, 1), (np.nan, 1)])
    np.testing.assert_allclose(dem.levels(points), [np.nan, 1, 1, 1, np.nan, np.nan, np.nan])


def test_piles_stand_on_their_base():
    heaped = Heaped(
        base=Level(level=5), areas=(shapely.box(0, 0, 2, 2), shapely.box(1, 1, 3, 3)), heights=(2, 1)
    )
    assert heaped.levels(np.array([(1.5, 1.5), (2.5, 2.5), (9, 9)])).tolist() == [7, 6, 5]
    assert heaped.cropped(shapely.box(2.5, 2.5, 9, 9)).heights == (1,)


def test_surfaces_return_from_json():
    tin, adapter = uneven(0)[0], TypeAdapter(Surface)
    dem = Dem(heights=np.array([(1, np.nan)], "f4"), origin=(0, 0), steps=((1, 0), (0, 1)))
    assert tin.outline.area
    for surface in Level(level=2), tin, dem, Heaped(base=tin, areas=(shapely.box(0, 0, 1, 1),), heights=(1,)):
        assert adapter.validate_json(adapter.dump_json(surface)) == surface


@pytest.mark.parametrize(
    ("points", "faces"),
    [
        (SQUARE, [(0, 1, 4)]),
        (SQUARE, [(0, 1, -1)]),
        (SQUARE, [(0, 1, 2.0)]),
        (SQUARE, [0, 1, 2]),
        (SQUARE[:, :2], [(0, 1, 2)]),
        (SQUARE * np.nan, [(0, 1, 2)]),
    ],
)
def test_a_damaged_tin_is_refused(points, faces):
    with pytest.raises(ValidationError, match="must be"):
        Tin(points=points, faces=np.array(faces))
