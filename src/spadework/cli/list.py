"""spadework list: tasks, learners and shipped policies, or one task's settings."""

import argparse
import json
import shutil
import textwrap
from typing import Any

from spadework.cli.common import Reply, add_json, add_set
from spadework.utils.errors import InputError

_COLUMN = 40  # at which a setting's help starts
_ITEMS = 12  # a longer list of names is shown by its length


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", metavar="TASK", help="list its settings, with defaults and help")
    parser.add_argument("--algo", metavar="NAME", help="with this learner's (default: the task's own)")
    add_set(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> Reply:
    if args.task:
        return _settings(args)
    if args.algo or args.set:
        raise InputError(
            "a learner's defaults depend on the task, so name one: spadework list TASK --algo NAME"
        )
    from spadework.learners import LEARNERS
    from spadework.tasks import FAMILIES, PLANNERS, TASKS, shipped_policy

    sections = {
        "tasks": {name: task.summary for name, task in (TASKS | FAMILIES).items()},
        "learners": {name: summary for name, (_, summary) in LEARNERS.items()},
        "policies": {name: "shipped" for name in TASKS if shipped_policy(name).exists()}
        | {name: planner.summary for name, planner in PLANNERS.items()},
    }
    lines = []
    for title, rows in sections.items():
        lines += [f"{title.capitalize()}:", *(f"  {name:<20} {text}" for name, text in rows.items()), ""]
    lines.append("For a task's settings: spadework list TASK")
    return Reply({title: [*rows] for title, rows in sections.items()}, lines)


def _settings(args: argparse.Namespace) -> Reply:
    from spadework.tasks import entry
    from spadework.training.spec import resolve
    from spadework.utils.settings import parse_pairs

    algo = args.algo or entry(args.task).algo
    settings = list(resolve(args.task, algo, parse_pairs(args.set)).describe())
    width = max(shutil.get_terminal_size((1000, 0)).columns, 2 * _COLUMN)  # for grep, a line to a setting
    lines = []
    for name, value, text in settings:
        pair = f"{name}={_as_typed(value)}".ljust(_COLUMN - 2)
        lines.append(textwrap.fill(f"{pair}  {text}", width, subsequent_indent=" " * _COLUMN))
    data = {"settings": {name: value for name, value, _ in settings}}
    return Reply(data | {"help": {name: text for name, _, text in settings}}, lines)


def _as_typed(value: Any) -> str:
    """As `--set` takes it, unless it is a long list of names."""
    if isinstance(value, list) and len(value) > _ITEMS and all(isinstance(item, str) for item in value):
        return f"[{len(value)} names; see --json]"
    return value if isinstance(value, str) else json.dumps(value)
