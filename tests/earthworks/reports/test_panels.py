import re

import numpy as np
import pytest
from drafting import ACTIONS, small_plan
from PIL import Image

from spadework.core.errors import InputError
from spadework.earthworks.reports import panels, write_report
from spadework.earthworks.reports.pictures import palette
from spadework.earthworks.reports.sheet import Panel


@pytest.fixture
def images(monkeypatch):
    """Every image that is drawn: two for the overlay, then four for each row."""
    found, draw = [], Panel.image
    monkeypatch.setattr(Panel, "image", lambda panel, colours: (found.append(colours), draw(panel, colours)))
    return found


def where(image, colour):
    return (image == palette.rgb(colour)).all(axis=-1)


def test_panels_show_each_step(tmp_path, images):
    plan = small_plan(tmp_path)
    write_report(plan, tmp_path / "a.png")
    pit = plan.site.target < 0
    (_, counts), dig, dump, lift = images[:2], images[2:6], images[6:10], images[10:14]
    assert len(images) == 2 + 4 * 4
    assert [where(counts, colour).sum() for colour in panels.COUNTS] == [32, 16, 0, 0]
    assert all(
        (where(*pair) == pit).all()
        for pair in [(dig[0], palette.BAD), (dig[2], palette.DUG), (dig[3], palette.DUG)]
    )
    assert where(dig[1], panels.FREE)[pit].all() and not where(dump[1], panels.FREE)[pit].any()
    assert (where(dump[2], palette.PILE_LOW) == where(lift[2], palette.DUG)).all()
    picture = np.array(Image.open(tmp_path / "a.png").convert("RGB"))
    assert all(
        where(picture, colour).sum() > 100 for colour in (palette.DUG, palette.MACHINE, palette.PILE_LOW)
    )


def test_north_is_up(tmp_path):
    write_report(small_plan(tmp_path, []), tmp_path / "a.png")
    picture = np.array(Image.open(tmp_path / "a.png").convert("RGB"))[
        180:560, :530
    ]  # the map of the whole site
    shed, pit = (
        np.median(np.argwhere(where(picture, colour)), axis=0) for colour in (palette.OBSTACLE, palette.BAD)
    )
    assert shed[0] < pit[0] and shed[1] > pit[1]


def test_a_long_plan_is_grouped_and_loses_nothing(tmp_path, images, monkeypatch):
    monkeypatch.setitem(panels.MAX_ROWS, ".pdf", 6)
    plan = small_plan(tmp_path, ACTIONS + [6] * 100)
    write_report(plan, tmp_path / "a.pdf")
    assert len(images) == 2 + 4 * 6
    assert (where(images[-1], palette.PILE_LOW) == (plan.replay.heights > 0)).all()
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "a.pdf").read_bytes())) == 3


def test_chosen_steps(tmp_path, images):
    plan = small_plan(tmp_path)
    write_report(plan, tmp_path / "a.png", steps=(4, 4))
    assert len(images) == 6 and where(images[4], palette.DUG).sum() == 16
    with pytest.raises(InputError, match="no soil is moved in steps 9 to 12; the plan has 5"):
        write_report(plan, tmp_path / "b.png", steps=(9, 12))
    assert not (tmp_path / "b.png").exists()
