"""Learning algorithms and their networks. Nothing here knows a task."""
