import pytest

from spadework import InputError
from spadework.core.settings import merge, parse_pairs, read_yaml
from spadework.runs.settings import resolve


def test_pairs_nest_and_later_ones_win():
    pairs = ["a.b=1", "a.c=[1, x]", "a.b=2", "path=0123=x", "d=null"]
    assert parse_pairs(pairs) == {"a": {"b": "2", "c": [1, "x"]}, "path": "0123=x", "d": None}


def test_merging_changes_no_layer():
    first = {"a": {"b": 1}}
    assert merge(first, {"a.c": 2}) == {"a": {"b": 1, "c": 2}}
    assert first == {"a": {"b": 1}}


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("rewards.mve=1", "nearest is 'rewards.move'"),
        ("reward.move=1", "nearest is 'rewards.move'"),
        ("rate=1", "nearest is 'ppo.rate'"),
        ("ppo.rate=fast", "ppo.rate: .*number"),
        ("ppo.rate=nan", "ppo.rate: .*finite"),
        ("ppo.discount=1.5", "ppo.discount: .*less than or equal to 1"),
        ("curriculum.levels=[singel]", "nearest is 'single'"),
        ("machine.kind=wheeled", "earthworks-tracked has machine.kind=tracked"),
        ("rewards", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(pair, message):
    with pytest.raises(InputError, match=message):
        resolve("earthworks-tracked", "ppo", parse_pairs([pair]))


def test_settings_survive_being_saved():
    given = parse_pairs(["rewards=sparse", "ppo.rate=1e-3", "curriculum.levels=[single, {family: double}]"])
    first = resolve("earthworks-wheeled", "ppo", given)
    again = resolve("earthworks-wheeled", "ppo", first.dump("ppo"))
    assert (again.task.settings, again.learner) == (first.task.settings, first.learner)
    assert (again.learner.rate, again.task.settings.rewards.preset) == (0.001, "sparse")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("ppo:\r\n  envs: 8\r\n\r\nppo.epochs: 2\r\n".encode(encoding))
    assert read_yaml(tmp_path / "c.yaml") == {"ppo": {"envs": 8, "epochs": 2}}


@pytest.mark.parametrize("text", ["", "- 1", "a: [", "a: !!python/object/apply:os.getpid []"])
def test_a_bad_config_file_is_refused(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=r"c\.yaml"):
        read_yaml(tmp_path / "c.yaml")
