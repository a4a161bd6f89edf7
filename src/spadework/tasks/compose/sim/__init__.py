"""The simulator of `compose`. It loads no JAX, so workers start quickly."""
