"""Reading and writing recorded experience."""
