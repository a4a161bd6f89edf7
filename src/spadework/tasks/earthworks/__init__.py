"""An excavator digs foundations and trenches on a grid. The rules are in docs/earthworks.md."""
