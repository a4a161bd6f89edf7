"""The manual's examples run, and its links and reward table are true."""

import re

import pytest
from support import ROOT

from spadework.tasks.earthworks.sim.rewards import TERMS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda page: page.name
)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(code, names)
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reward_table_is_the_codes():
    rows = re.findall(r"\| `(\w+)` \|" + r" ([-\d.]+) \|" * 3, (ROOT / "docs/earthworks.md").read_text())
    assert {name: tuple(map(float, weights)) for name, *weights in rows} == {
        k: v[:3] for k, v in TERMS.items()
    }
