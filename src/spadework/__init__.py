"""Train, evaluate and draw robot policies."""
