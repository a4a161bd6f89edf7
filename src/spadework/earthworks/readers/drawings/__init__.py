"""DXF and GeoJSON drawings as shapes with roles."""

SUFFIXES = ".geojson", ".json", ".dxf", ".dwg"  # a DWG file is answered with how to convert it
