import json
from collections import Counter

import pytest
from support import shared

from spadework import InputError
from spadework.tasks.compose.elements import COMPOSE
from spadework.tasks.compose.settings import ComposeSettings, CompoSuiteSettings

PUSH, SHELF = ["IIWA", "Box", "None", "Push"], ["Panda", "Plate", "GoalWall", "Shelf"]


def lists(**settings):
    return ComposeSettings.read(settings).lists


def counts(tasks):
    return Counter(element for task in tasks for element in task.split("_"))


def sources(kind):
    """Our own seeded split, and the published one."""
    yield from ({"split": kind, "split_seed": seed} for seed in range(5))
    yield {"split": next(shared("offline", "task-lists", kind).glob("*.json"))}


def test_default_is_a_partition():
    found = [lists(**source) for source in sources("default")]
    for each in found:
        assert (len(each.train), each.expert, sorted(each.train + each.test)) == (
            224,
            (),
            sorted(COMPOSE.tasks),
        )
    assert len({each.test for each in found}) == len(found) and lists() == found[0]


def test_compositional_has_each_element_in_19_expert_tasks():
    for each in (lists(**source) for source in sources("compositional")):
        assert (len(each.train), len(each.test), list(counts(each.expert).values())) == (148, 32, [19] * 16)
        assert sorted(each.train + each.expert + each.test) == sorted(COMPOSE.tasks)


def test_holdout_trains_on_one_task_with_the_element():
    cases = [(source, "Gantry") for source in sources("holdout")]
    for source, element in [*cases, ({"split": "holdout", "holdout": "hollowbox"}, "Hollowbox")]:
        each = lists(**source)
        assert (len(each.train), counts(each.train)[element]) == (56, 1)
        assert len(each.test) == counts(each.test)[element] == 63


def test_partial_takes_the_first_tasks_without_the_elements():
    path = shared("offline", "task-lists", "default", "split_0.json")
    published = json.loads(path.read_text())
    joined = published["train"] + published["test"]
    each = CompoSuiteSettings.read({"id": path, "partial": True}).lists
    assert list(each.train) == ["_".join(task) for task in joined if "IIWA" not in task][:64]
    assert list(each.test) == ["_".join(task) for task in joined if "IIWA" in task]
    each = lists(split="partial", holdout="Polar,Push", train_tasks=-1)
    assert (len(each.train), len(each.test)) == (144, 112)
    assert counts(lists(split="compositional", partial=True).expert)["Gantry"] == 0


def test_composuite_s_robots_stand_for_ours_in_order():
    assert [COMPOSE.element(name) for name in ("IIWA", "Jaco", "Panda", "Kinova3")] == list(COMPOSE.robots)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"train": [PUSH], "test": [SHELF]}, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        b'{"Train": ["iiwa_box_none_push"], "TEST": ["Polar_Plate_GoalWall_Shelf"], "expert": null}',
        json.dumps({"train": [["IIWA", "Box ", None, "Push"]], "test": [SHELF]}).encode("utf-16"),
    ],
)
def test_a_file_as_users_save_it(text, tmp_path):
    (path := tmp_path / "split.json").write_bytes(text)
    each = lists(split=path)
    assert (each.train, each.test) == (("Gantry_Box_None_Push",), ("Polar_Plate_GoalWall_Shelf",))


@pytest.mark.parametrize(
    "content, problem",
    [
        ({"train": [PUSH, SHELF], "test": [SHELF]}, "'test' list overlaps the 'train' list in Polar_Plate"),
        ({"train": [], "expert": [PUSH], "test": ["gantry_box_none_push"]}, "overlaps the 'expert' list"),
        ({"train": [PUSH, PUSH], "test": []}, "stands 2 times"),
        ({"train": [PUSH]}, "'test' is missing"),
        ({"train": [PUSH], "test": [], "experts": []}, "the nearest is 'expert'"),
        ({"train": [PUSH[:3]], "test": []}, "is not a task's name"),
        ({"train": [PUSH[::-1]], "test": []}, "unknown robot 'Push'"),
        ({"train": 5, "test": []}, "should be one list"),
        ({"train": [], "test": []}, "empty"),
        ([PUSH], "expected an object"),
        ("", "is empty"),
        ("{", "not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(" " * 2**21, "over 1 MB", id="large"),
    ],
)
def test_a_bad_file_is_refused_by_name(content, problem, tmp_path):
    (path := tmp_path / "split.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=f"split.json.*{problem}"):
        lists(split=path)


@pytest.mark.parametrize(
    "settings, problem",
    [
        ({"lists": {"train": ["_".join(PUSH)], "test": ["_".join(PUSH)]}}, "overlaps"),
        ({"split": "holdot"}, "one of default, compositional, holdout, partial"),
        ({"split": "partial", "train_tasks": 193}, "only 192 tasks without Gantry"),
        ({"split": "holdout", "holdout": "Scarra"}, "the nearest is 'Scara'"),
        ({"holdout": "Scara"}, "only split=holdout"),
        ({"tasks": "test:32"}, "not among test:0 to test:31"),
        ({"tasks": "expert"}, "expert list is empty"),
    ],
)
def test_bad_settings_are_refused(settings, problem):
    with pytest.raises(InputError, match=problem):
        lists(**settings)


def test_stored_settings_hold_the_lists_and_keep_them(tmp_path):
    (path := tmp_path / "split.json").write_text(json.dumps({"train": [PUSH], "test": [SHELF]}))
    stored = (settings := ComposeSettings.read({"split": path})).model_dump(mode="json")
    path.unlink()
    assert ComposeSettings.read(stored) == settings
    with pytest.raises(InputError, match="was saved with it"):
        ComposeSettings.read(stored, {"split": "default"})


def test_a_file_after_the_colon_is_not_needed_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "split.json").write_text(json.dumps({"train": [PUSH], "test": [SHELF]}))
    stored = CompoSuiteSettings.read({"id": "split.json"}).model_dump(mode="json")
    monkeypatch.chdir(tmp_path.parent)
    for name in "split.json", "_".join(SHELF):
        assert CompoSuiteSettings.read(stored, {"id": name}).lists.test == ("_".join(SHELF),)
