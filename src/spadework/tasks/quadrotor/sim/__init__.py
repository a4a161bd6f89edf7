"""The JAX simulator. Every function describes one craft; `vmap` makes a fleet."""
