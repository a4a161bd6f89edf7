"""What all commands share: help, completion, and how they end."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import command

from spadework import tasks
from spadework.cli import main
from spadework.cli.common import print_json
from spadework.cli.parser import COMMANDS, EXAMPLES, parse


def run(*words, instead="", **options):
    """The real command, with `instead` as the body of `list`."""
    script = f"import spadework.cli.list as command\ndef run(args):\n {instead}\ncommand.run = run\n"
    script = script * bool(instead) + "from spadework.cli import main; raise SystemExit(main())"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-c", script, *words], **options)


def test_every_command_has_an_example_that_parses_and_is_in_its_help(capsys):
    assert {example.split()[1] for example in EXAMPLES} == {*COMMANDS}
    for example in EXAMPLES:
        words = shlex.split(example.partition(">")[0])[1:]
        assert parse(words).command == words[0]
        with pytest.raises(SystemExit):
            parse([*words, "--help"])
        assert example in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "nearest is 'train'"),
        ("train driving --step 3", "nearest is '--steps' (see spadework train --help)"),
        ("list --algo sac", "spadework list TASK --algo"),
        ("list Pendulum-v1", "write gym:Pendulum-v1"),
        ("list gymm:Pendulum-v1", "nearest is 'gym:Pendulum-v1'"),
        ("list ./robots/cart.py:Cart", "as in robots.cart:Cart"),
    ],
)
def test_a_slip_is_answered_with_what_was_meant(capsys, words, message):
    status, reply = command(capsys, *words.split())
    assert status == 2 and message in reply["error"]


def test_listed_settings_can_be_given_back(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    words = "list", "gym:Pendulum-v1", "--algo", "td3"
    assert main([*words, "--set", "frames=2"]) == 0
    pairs = [line.partition("  ")[0] for line in capsys.readouterr().out.splitlines()]
    assert "frames=2" in pairs and "time_limit=null" in pairs
    assert command(capsys, *words, "--set", *pairs) == command(capsys, *words, "--set", "frames=2")


def test_a_long_list_of_names_is_listed_by_its_length(capsys):
    assert main(["list", "compose"]) == 0
    assert "lists.train=[224 names; see --json]" in capsys.readouterr().out
    assert len(command(capsys, "list", "compose")[1]["settings"]["lists.train"]) == 224


def test_json_has_null_for_what_is_not_a_number(capsys):
    print_json({"a": [float("nan"), np.float32("inf")], "b": np.arange(2), "c": Path("x")})
    assert capsys.readouterr().out == '{"a": [null, null], "b": [0, 1], "c": "x"}\n'


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("{}['key']", 3, "unexpected fault: KeyError: 'key'"),
        ("import mine", 2, "your code failed: ZeroDivisionError: division by zero (mine.py, line 2)"),
        ("raise MemoryError", 2, "out of memory"),
    ],
)
def test_an_unplanned_error_is_one_line(tmp_path, fault, status, message):
    (tmp_path / "mine.py").write_text("\n1 / 0")
    done = run("list", "--json", instead=fault, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == status and message in json.loads(done.stdout)["error"]
    assert done.stderr.count("\n") == 1
    assert "memory" in message or "Traceback" in Path(done.stderr.split()[-1]).read_text()


REPLY = "return command.Reply({}, ['4 m\\u00b3'])"


def test_a_console_may_lack_a_character():
    done = run("list", instead=REPLY, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout) == (0, "4 m\\xb3\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_nobody_takes_ends_quietly_and_a_full_disk_is_named():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, Path("/dev/full").open("w") as full:
        unread, refused = (run("list", instead=REPLY, stdout=stream) for stream in (pipe, full))
        logged = run("list", instead=f"print('progress'); {REPLY}", stderr=full)
    assert (logged.returncode, logged.stdout[:3]) == (0, "4 m")
    assert (unread.returncode, unread.stderr) == (141, "")
    assert refused.returncode == 2
    assert refused.stderr == "spadework: cannot write the standard output: No space left on device\n"


TAB = """
eval "$(spadework completion bash)"
COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=9
$(complete -p spadework | sed -E 's/.*-F ([^ ]+).*/\\1/') spadework
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train quadrotor-h", "quadrotor-hover"),
        pytest.param("sites gen", "generate", marks=pytest.mark.slow),
        pytest.param("train driving --algo t", "td3", marks=pytest.mark.slow),
        pytest.param("plan pl", "plot.dxf", marks=pytest.mark.slow),
        pytest.param(
            "train gym:Ant-v5 --algo sac --set frames=2 sac.ta sac.warmup_",
            "sac.warmup_hold=",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_bash_completes(tmp_path, line, expected):
    (tmp_path / "plot.dxf").touch()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    words = ["bash", "-c", TAB, "bash", f"spadework {line}"]
    done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path, env=variables)
    assert done.stdout.split() == [expected]


@pytest.mark.parametrize(
    "settings", [{"wrappers": "my:Code"}, {"wrappers.name": "my:Code"}, {"wrappers": [{"name": "my:Code"}]}]
)
def test_a_wrapper_is_seen_as_code_however_a_file_spells_it(settings):
    assert tasks.named_code("gym:Pendulum-v1", settings) == ["my:Code"]
