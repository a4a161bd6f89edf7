"""Quantities, the ground as it is worked, the order of work, its hours and its check."""
