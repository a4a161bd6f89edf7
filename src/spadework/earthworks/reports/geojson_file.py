"""The plan as a GeoJSON layer, in the drawing's own coordinates."""

import json
from pathlib import Path
from typing import Any

from shapely.geometry import mapping

from spadework.earthworks.grid.plans.plan import Plan
from spadework.earthworks.reports import STAMP
from spadework.earthworks.reports.layers import map_features
from spadework.earthworks.reports.steps import survey_of


def write(plan: Plan, path: Path) -> None:
    survey = survey_of(plan)
    document: dict[str, Any] = {
        "type": "FeatureCollection",
        "name": survey.name,
        "generator": STAMP,
        "complete": plan.complete,
        "units": survey.units,
    }
    if survey.crs not in (None, "OGC:CRS84", "EPSG:4326"):
        document["crs"] = {"type": "name", "properties": {"name": _urn(survey.crs)}}
    document["features"] = [
        {"type": "Feature", "properties": {"kind": kind, **properties}, "geometry": mapping(geometry)}
        for kind, geometry, properties in map_features(plan)
    ]
    path.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def _urn(crs: str) -> str:
    """The spelling that GDAL writes, and so the one that most programs read."""
    return f"urn:ogc:def:crs:EPSG::{crs[5:]}" if crs.startswith("EPSG:") else crs
