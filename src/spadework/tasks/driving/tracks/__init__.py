"""Circuits: their geometry, a generator, and readers of track files. None of it loads JAX."""
