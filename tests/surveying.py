"""Small surveys of one sloping plane, written as surveyors' programs write them."""

import numpy as np
import shapely

ORIGIN = np.array([385_000.0, 6_672_000.0])  # in Helsinki, on EPSG:3067
WORK = shapely.box(*ORIGIN + 10, *ORIGIN + 20)
PROBES = ORIGIN + np.array([(11, 12), (19.5, 13), (14, 18.0)])


def plane(points):
    return 50 + (np.asarray(points) - ORIGIN) @ [0.05, -0.02]


def shots():
    """[63, xyz] on a 5 m grid of 40 by 30 m, row by row."""
    plan = ORIGIN + np.argwhere(np.ones((7, 9)))[:, ::-1] * 5.0
    return np.column_stack([plan, plane(plan)])


def point_file(path, row="{p},{e},{n},{z},GL", head="", points=None):
    rows = [
        row.format(p=p, e=f"{e:.3f}", n=f"{n:.3f}", z=f"{z:.3f}")
        for p, (e, n, z) in enumerate(shots() if points is None else points, 1)
    ]
    path.write_text(head + "\n".join(rows) + "\n")
    return path


def landxml(path, body, units='<Metric linearUnit="meter"/>', head=""):
    path.write_text(f'<LandXML xmlns="http://example.org/x"><Units>{units}</Units>{head}{body}</LandXML>')
    return path


def tin_xml(points=None, name="EG", more=""):
    """The ids are not the points' positions."""
    points = shots() if points is None else points
    listed = "".join(f'<P id="{500 - i}">{n} {e} {z}</P>' for i, (e, n, z) in enumerate(points))
    ids = [500 - row * 9 - column for row in range(6) for column in range(8)]
    faces = "".join(f"<F>{i} {i - 1} {i - 9}</F><F>{i - 1} {i - 9} {i - 10}</F>" for i in ids)
    definition = f"<Definition><Pnts>{listed}</Pnts><Faces>{faces}{more}</Faces></Definition>"
    return f'<Surfaces><Surface name="{name}">{definition}</Surface></Surfaces>'


def assert_is_the_plane(surveyed, within=1e-3):
    np.testing.assert_allclose(surveyed.surface.levels(PROBES), plane(PROBES), atol=within)
