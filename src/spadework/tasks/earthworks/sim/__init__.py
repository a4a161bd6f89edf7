"""The JAX simulator. Every function describes one environment; batch with `jax.vmap`."""
