"""The steps as a spreadsheet."""

import csv
from pathlib import Path

from spadework.tasks.earthworks.outputs.steps import list_steps, survey_of
from spadework.tasks.earthworks.plans.plan import Plan

COLUMNS = (
    *("step", "action", "station", "x", "y", "tracks_bearing", "arm_bearing"),
    *("distance_m", "volume_m3", "pile_height_m", "name", "row", "col", "first_action", "last_action"),
)


def write(plan: Plan, path: Path) -> None:
    decimals = survey_of(plan).decimals
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for step in list_steps(plan):
            x, y = (f"{value:.{decimals}f}" for value in step.position)
            sizes = (f"{value:.3f}" for value in (step.metres, step.volume, step.pile))
            place = step.number, step.kind, step.station, x, y, step.tracks, step.arm
            writer.writerow(
                [*place, *sizes, as_text(step.name), *step.tile, step.actions[0], step.actions[-1]]
            )


def as_text(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula.

    Where the list separator is a semicolon, a cell also starts after each of those.
    """
    cells = " ".join(name.split()).split(";")
    return ";".join(
        f"'{cell}" if cell.lstrip(' "').startswith(("=", "+", "-", "@")) else cell for cell in cells
    )
