"""Pictures of laps, from above."""
