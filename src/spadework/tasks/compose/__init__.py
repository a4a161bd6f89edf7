"""Compositional manipulation: our own 256 tasks in MuJoCo, and real CompoSuite."""
