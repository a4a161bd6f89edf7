"""Films of `compose`, and the heat map of an evaluation."""
