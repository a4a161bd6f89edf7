"""What every report says in words: the outcome, the key figures and what was assumed."""

from functools import lru_cache
from typing import NamedTuple

from spadework.core.words import counted
from spadework.earthworks.grid.geometry import geometry
from spadework.earthworks.grid.plans.check import first_fault
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports.steps import list_steps, survey_of, totals, unit_height

CAUTION = (
    "Slopes and shoring are not modelled: pit walls and piles are taken as vertical, and the ground as level "
    "and firm. Only what is in the drawing is known; locate all services before digging."
)


class Outcome(NamedTuple):
    good: bool
    headline: str
    details: list[str]


@lru_cache(maxsize=1)
def outcome(plan: Plan) -> Outcome:
    area = plan.site.tile_size**2
    details = [
        f"{counted(len(tiles), 'tile')} ({len(tiles) * area:,.1f} m²) left: {reason}"
        for reason, tiles in plan.left.items()
    ]
    if fault := first_fault(plan):
        steps = [step.number for step in list_steps(plan) if fault.step in step.actions]
        place = f"step {steps[0]} (action {fault.step})" if steps else f"action {fault.step}"
        return Outcome(
            False, "Fails its check", [f"Do not work from this plan. At {place}: {fault.message}", *details]
        )
    if not plan.complete:
        return Outcome(False, "Partial plan", details or ["The last load is still in the bucket"])
    return Outcome(True, "Complete and checked", [])


def figures(plan: Plan) -> list[tuple[str, str, str]]:
    """(label, number, unit)."""
    total = totals(plan)
    rows = [
        ("Dug", f"{total['dug_m3']:,.1f}", "m³"),
        ("Moved twice", f"{total['moved_twice_m3']:,.1f}", "m³"),
        ("Travelled", f"{total['travel_m']:,.0f}", "m"),
        ("Highest pile", f"{total['highest_pile_m']:.2f}", "m"),
    ]
    if total["piles_moved_m3"]:
        rows.insert(1, ("Existing piles moved", f"{total['piles_moved_m3']:,.1f}", "m³"))
    return rows


def assumptions(plan: Plan) -> list[tuple[str, str]]:
    site, machine, survey = plan.site, plan.machine, survey_of(plan)
    tables, margins, size = geometry(machine, site.tile_size), survey.clearances, site.tile_size
    reach = f"{tables.min_reach * size:.1f} to {tables.max_reach * size:.1f} m"
    limits = [margins.pile_height] if site.survey else []
    limits += [plan.limits.max_pile * unit_height(plan)] if plan.limits.max_pile else []
    rows = [
        (
            "Dig depth",
            f"{survey.depth:g} m" + (" throughout" if site.survey else ", assumed: the site gives none"),
        ),
        ("Volumes", f"as in the ground; loose soil takes {margins.bulking:g} times the room (bulking)"),
        ("Pile height", f"at most {min(limits):g} m after bulking" if limits else "no limit"),
        ("Machine", f"{machine.kind}, {machine.length:g} x {machine.width:g} m, reach {reach}"),
    ]
    grid = ("Grid", f"{size:g} m tiles; dig to the drawn line, which the tiles approximate")
    if not site.survey:
        return [*rows, ("Grid", f"{size:g} m tiles"), ("Margins", "none: the benchmark rules alone apply")]
    crossing = "digging or spoil" if margins.cross_utilities else "digging, spoil or tracks"
    return [
        *rows,
        (
            "Tracks",
            f"{margins.track_to_pit:g} m from pit edges, {margins.track_to_structure:g} m from structures",
        ),
        (
            "Spoil",
            f"{margins.spoil_to_pit:g} m from pit edges, {margins.spoil_to_structure:g} m from structures",
        ),
        ("Tail swing", f"{margins.tail_radius(machine):g} m radius kept clear"),
        ("Utilities", f"no {crossing} within {margins.utility_buffer:g} m"),
        *[("Way out", "stays open to the end")] * plan.limits.way_out,
        grid,
        ("Coordinates", "the drawing's: " + ", ".join(filter(None, (survey.units, survey.crs)))),
    ]
