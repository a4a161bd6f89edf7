"""Tasks from Gymnasium, gymnax and users' own code, and the built-in ones as Gymnasium environments."""
