"""spadework check: replay a plan file and name the first step that fails."""

import argparse
from pathlib import Path

from spadework.cli.common import Reply, add_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="a .json file written by `spadework plan`")
    add_json(parser)


def run(args: argparse.Namespace) -> Reply:
    from spadework.earthworks.grid.plans.check import check_file
    from spadework.earthworks.reports.delivery import describe, summary

    plan, fault = check_file(args.plan)
    data, (outcome, *details) = summary(plan, fault), describe(plan, fault)
    return Reply(data, [f"{args.plan}: {outcome}", *details], 0 if data["ok"] else 1)
