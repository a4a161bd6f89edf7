import argparse

from spadework.cli.common import Reply, add_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", metavar="TASK", help="list this task's settings instead")
    parser.add_argument(
        "--algo", metavar="NAME", help="with this learner's settings (default: the task's own)"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> Reply:
    from spadework.learners import LEARNERS
    from spadework.tasks import FAMILIES, TASKS, entry, shipped_policy

    if args.task:
        from spadework.runs.settings import resolve

        algo = args.algo or entry(args.task).algo
        settings = list(resolve(args.task, algo, {}).describe(algo))
        lines = [f"{f'{name}={value!s:.60}':<44} {text}" for name, value, text in settings]
        return Reply({"settings": {name: value for name, value, _ in settings}}, lines)
    sections = {
        "tasks": {name: task.summary for name, task in (TASKS | FAMILIES).items()},
        "learners": {name: summary for name, (_, summary) in LEARNERS.items()},
        "policies": {name: "shipped" for name in TASKS if shipped_policy(name).exists()}
        | {"planner": "searches for an earthworks plan; needs no training"},
    }
    lines = []
    for title, rows in sections.items():
        lines += [f"{title.capitalize()}:", *(f"  {name:<20} {text}" for name, text in rows.items())]
    return Reply({title: [*rows] for title, rows in sections.items()}, lines)
