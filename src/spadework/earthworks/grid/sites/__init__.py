"""Making, reading and writing sites."""
