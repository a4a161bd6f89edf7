"""DXF and GeoJSON drawings as shapes with roles."""
