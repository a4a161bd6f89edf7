"""Quantities as a table, a spreadsheet or a cut-and-fill map, and the design for site equipment."""

from decimal import Decimal

from spadework.earthworks.model.job import UNMODELLED
from spadework.earthworks.planning.quantities import MEASURES, Measured, Quantities
from spadework.earthworks.reports import DOCUMENTS, chosen_format
from spadework.earthworks.reports.protect import check_replaceable, stamp
from spadework.utils.files import PathLike, atomic
from spadework.utils.spreadsheets import write_noted_csv

_OWN = {"csv": ".csv", "png": ".png", "pdf": ".pdf", "svg": ".svg"}
FORMATS = _OWN | {name: DOCUMENTS[name].suffix for name in ("landxml", "design", "geotiff", "setting-out")}
HEADINGS = {
    "cut_m3": "Cut m³",
    "fill_m3": "Fill m³",
    "topsoil_m3": "Topsoil m³",
    "export_m3": "Export m³",
    "loads": "Loads",
    "area_m2": "Area m²",
    "max_depth_m": "Depth m",
}


def check_destination(path: PathLike, format: str | None = None) -> str:
    """The one of `FORMATS` to write, once it is known that `path` can take it."""
    format = chosen_format(path, format, FORMATS)
    check_replaceable(path, "quantities" if format in _OWN else DOCUMENTS[format].kind)
    return format


def write_quantities(found: Quantities, path: PathLike, format: str | None = None) -> None:
    """Write one of `FORMATS`: by default the first with `path`'s suffix. It replaces only our own file."""
    format = check_destination(path, format)
    if format not in _OWN:
        with atomic(path) as partial:
            return DOCUMENTS[format].write(found, partial)
    if format == "csv":
        return _write_spreadsheet(found, path)
    from spadework.earthworks.reports.quantities_map import write_map

    write_map(found, path, table(found), notes(found))


def table(found: Quantities) -> list[list[str]]:
    """The headings, a row for each name if there are several, and the total. Empty columns are left out."""
    keys = [key for key in HEADINGS if key not in ("fill_m3", "topsoil_m3") or getattr(found.total, key)]

    def row(each: Measured) -> list[str]:
        return [each.name, *(f"{getattr(each, key):z,.{0 if key == 'loads' else 2}f}" for key in keys)]

    rows = [*found.features, *[found.total] * (len(found.features) > 1)]
    return [["Feature", *(HEADINGS[key] for key in keys)], *map(row, rows)]


def notes(found: Quantities) -> list[str]:
    """What goes with the figures wherever they are shown. Findings are numbered as on the map."""
    total, level = found.total, found.balance_level
    moved = f"{abs(total.export_t):,.1f} t, or {abs(total.export_loose_m3):,.1f} m³ loose"
    return [
        found.headline,
        *(
            f"{number}. {finding.severity.capitalize()} ({finding.rule}): {finding.message}"
            for number, finding in enumerate(found.findings, 1)
        ),
        *[f"The {'export' if total.export_m3 > 0 else 'import'} is {moved}."] * bool(total.export_m3),
        *([] if level is None else [f"The balance level is {level:.3f} m."]),
        MEASURES,
        UNMODELLED,
        *(f"Default: {line}" for line in found.defaults),
    ]


def _write_spreadsheet(found: Quantities, path: PathLike) -> None:
    """The notes run down a column of their own, so the figures' columns hold only numbers."""
    figures = [
        [each.name, *(value if isinstance(value, int) else Decimal(f"{value:z.3f}") for value in each[1:])]
        for each in (*found.features, found.total)
    ]
    write_noted_csv(path, [*Measured._fields, "notes"], figures, [*notes(found), stamp("quantities")])
