"""The SCR protocol of TORCS: a client to train through, and our simulator as a server."""
