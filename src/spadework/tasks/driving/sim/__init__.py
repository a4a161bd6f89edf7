"""The JAX simulator: cars, the road under them, rays, contact and traffic."""
