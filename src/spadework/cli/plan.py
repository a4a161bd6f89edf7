"""spadework plan: dig plans for sites or a drawing, by search or by a policy."""

import argparse
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from spadework.cli.common import Reply, add_json, add_seed, add_set
from spadework.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sites", type=Path, metavar="SITES", help="a DXF or GeoJSON drawing, a site set, or a folder of sites"
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        help="a .json, .geojson, .dxf or .csv file; for several sites, a folder",
    )
    parser.add_argument("--machine", help="tracked (the default), wheeled or FILE.yaml")
    parser.add_argument(
        "--policy", help="a run, a checkpoint or a task's name, to act in place of the search"
    )
    parser.add_argument("--format", help="json, terra, geojson, dxf or csv; by default the suffix decides")
    add_seed(parser)
    add_set(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> Reply:
    from spadework.core.settings import parse_pairs
    from spadework.earthworks.grid.planner import PlannerSettings, search
    from spadework.earthworks.grid.planner.request import read_request
    from spadework.earthworks.grid.plans.check import first_fault
    from spadework.earthworks.reports import delivery

    began, values, machine = time.perf_counter(), parse_pairs(args.set), args.machine
    by_policy = args.policy not in (None, "planner")
    if by_policy:
        from spadework.runs.digging import policy_plans
        from spadework.runs.policy import load

        if unused := [name for name in PlannerSettings.model_fields if name in values]:
            raise InputError(f"{unused[0]} is a setting of the search, which --policy takes the place of")
        policy = load(args.policy)
        if not policy.task.startswith("earthworks"):
            raise InputError(f"this policy is for {policy.task}, not for earthworks")
        machine = machine or policy.task_settings["machine"]
    sites, machine, settings = read_request(args.sites, machine or "tracked", values)
    delivery.check_destination(args.out, args.sites, len(sites), args.format)

    if by_policy:
        plans = policy_plans(policy, sites, machine, args.seed)
    else:
        with _spinner():
            plans = search(sites, machine, settings, args.seed)
    faults = [first_fault(plan) if by_policy else None for plan in plans]  # the search checks its own
    rows, lines = [], []
    for plan, fault, (path, picture) in zip(
        plans, faults, delivery.deliver(plans, args.out, args.format), strict=True
    ):
        rows.append({"file": str(path), "picture": picture and str(picture), **delivery.summary(plan, fault)})
        if len(plans) == 1 or not rows[-1]["ok"]:
            outcome, *details = delivery.describe(plan, fault)
            lines += [f"Wrote {path}: {outcome}", *details, *([f"  {picture} shows them"] if picture else [])]

    good = sum(row["ok"] for row in rows)
    data = {
        "out": str(args.out),
        "sites": len(rows),
        "finished": good,
        "seconds": time.perf_counter() - began,
    }
    if len(plans) > 1:
        data |= {"ok": good == len(rows), "complete": all(plan.complete for plan in plans), "plans": rows}
        lines.append(f"Wrote {len(rows)} plans to {args.out}: {good} complete and checked")
    else:
        notes = sites[0].survey.notes if sites[0].survey else ()
        data |= rows[0] | {"notes": list(notes)}
        lines = [*(f"Note: {note}" for note in notes), *lines]
    return Reply(data, lines, 0 if good == len(rows) else 1)


def _spinner() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("Searching. The first search after installing also compiles its code.")
