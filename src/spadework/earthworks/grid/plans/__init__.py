"""Dig plans: their replay, their file and their check. Nothing here imports JAX or Numba."""
