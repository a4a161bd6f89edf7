"""The steps as a spreadsheet."""

from decimal import Decimal
from pathlib import Path

from spadework.core.spreadsheets import write_csv
from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports.steps import list_steps, survey_of

COLUMNS = (
    *("step", "action", "station", "x", "y", "tracks_bearing", "arm_bearing"),
    *("distance_m", "volume_m3", "pile_height_m", "name", "row", "col", "first_action", "last_action"),
)


def write(plan: Plan, path: Path) -> None:
    decimals, rows = survey_of(plan).decimals, []
    for step in list_steps(plan):
        x, y = (Decimal(f"{value:.{decimals}f}") for value in step.position)
        sizes = (Decimal(f"{value:.3f}") for value in (step.metres, step.volume, step.pile))
        place = step.number, step.kind, step.station, x, y, step.tracks, step.arm
        rows.append([*place, *sizes, step.name, *step.tile, step.actions[0], step.actions[-1]])
    write_csv(path, COLUMNS, rows)
