"""Ranked options as a table or a spreadsheet."""

import json
from collections.abc import Sequence

from spadework.earthworks.model.job import UNMODELLED
from spadework.earthworks.planning.options import Option
from spadework.earthworks.reports.protect import check_replaceable, stamp
from spadework.earthworks.reports.tables import Table, columns
from spadework.utils.files import PathLike, check_output
from spadework.utils.spreadsheets import write_noted_csv


def check_destination(path: PathLike) -> None:
    check_replaceable(check_output(path, ".csv"), "options")


def table(ranked: Sequence[Option]) -> Table:
    return columns(
        "Best first",
        ranked,
        (f"Cost {ranked[0].currency}".strip(), "cost", ",.0f"),
        ("Days", "days", ","),
        ("Hours", "hours", ",.1f"),
        ("Loads", "loads", ","),
        ("CO₂ kg", "co2_kg", ",.0f"),
        ("Limited by", "limited_by", ""),
        ("Left m³", "left_m3", ",.1f"),
        *[("Verdict", "verdict", "")] * (not all(each.ok for each in ranked)),
    )


def notes(ranked: Sequence[Option]) -> list[str]:
    best = " ".join(f'"{key}={_plain(value)}"' for key, value in ranked[0].settings.items())
    first = f"To plan the first, add --set {best}" if best else "The first is the job as it stands."
    return [
        first if ranked[0].ok else "No option is complete and passes its check; `spadework plan` says why.",
        *["The job has no rates, so the quickest comes first."] * (ranked[0].cost is None),
        *(_attributed(note, ranked) for note in dict.fromkeys(x for each in ranked for x in each.notes)),
        UNMODELLED,
    ]


def _attributed(note: str, ranked: Sequence[Option]) -> str:
    """A note that does not hold for all options names those for which it does."""
    names = [each.name for each in ranked if note in each.notes]
    return note if len(names) == len(ranked) else f"For {' and for '.join(names)}: {note}"


def write_options(ranked: Sequence[Option], path: PathLike) -> None:
    """The notes run down a column of their own. It replaces only such a file that spadework wrote."""
    check_destination(path)
    figures = [[rank, *each[:-2], _plain(each.settings)] for rank, each in enumerate(ranked, 1)]
    write_noted_csv(path, ["rank", *Option._fields], figures, [*notes(ranked), stamp("options")])


def _plain(value: object) -> str:
    """As it is written after `--set`."""
    return json.dumps(value, ensure_ascii=False, default=str).replace('"', "")
