"""Terra's benchmark: sites of tiles, their generator and files, the replay and the search."""
