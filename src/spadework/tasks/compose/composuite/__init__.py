"""The adapter of real CompoSuite."""
