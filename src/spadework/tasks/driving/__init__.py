"""Driving laps of a circuit, alone or in traffic: in a JAX simulator, or on a TORCS server."""
