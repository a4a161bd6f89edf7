"""The manual's examples run, and its links and reward table are true. `-k PAGE` tests one page."""

import ast
import re
import sys

import pytest
from manual import PAGES, anchors, blocks, commands, follow, prose
from support import ROOT

from spadework import tasks
from spadework.cli.completion import setting_names
from spadework.cli.parser import parse
from spadework.learners import LEARNERS
from spadework.tasks.earthworks.sim.rewards import TERMS


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def has_examples(page):
    return any(kind == "python" or (kind == "sh" and any(commands(text))) for kind, text in blocks(page))


@pytest.mark.slow
@each([page for page in PAGES if has_examples(page)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert follow(page, monkeypatch) > 0


@each(PAGES)
def test_the_examples_parse_and_name_real_settings(page):
    runs = {}
    for kind, text in blocks(page):
        assert kind, f"this block names no language, such as sh, python or text:\n{text}"
        if kind == "python":
            ast.parse(text)
        for words in commands(text) if kind == "sh" else ():
            if {"--help", "--version"} & set(words):
                continue
            given = vars(parse(words))
            policy = given.get("policy") or ""
            task = given.get("task") or (policy if policy in tasks.TASKS else runs.get(policy.rstrip("/")))
            if words[0] == "train" and given["out"]:
                runs[given["out"].rstrip("/")] = task
            if task and words[0] != "plan":
                assert strange_settings(task, given) == [], words


def strange_settings(task, given):
    tasks.entry(task)
    keys = [pair.partition("=")[0] for pair in given.get("set", ())]
    if not keys or ":" in (given.get("algo") or ""):  # a page's own learner exists only when the page is run
        return []
    names = set(setting_names(task, None))
    if "algo" in given:  # a file or a flag may choose the learner, so any that a key names counts
        named = {given["algo"]} if given["algo"] else {key.partition(".")[0] for key in keys} & {*LEARNERS}
        names.update(*(setting_names(task, algo) for algo in named or {"ppo"}))
    free = tuple(f"{name}." for name in names if not any(other.startswith(f"{name}.") for other in names))
    return [key for key in keys if key not in names and not key.startswith(free)]


@each([*PAGES, *sorted(ROOT.glob("benchmarks/**/*.md"))])
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_links_to_every_page():
    links = set(re.findall(r"\]\((docs/[^)#]+\.md)", prose(PAGES[0])))
    assert links == {page.relative_to(ROOT).as_posix() for page in PAGES[1:]}


def test_the_reward_table_is_the_codes():
    rows = re.findall(r"\| `(\w+)` \|" + r" ([-\d.]+) \|" * 3, (ROOT / "docs/earthworks.md").read_text())
    assert {name: tuple(map(float, weights)) for name, *weights in rows} == {
        k: v[:3] for k, v in TERMS.items()
    }
