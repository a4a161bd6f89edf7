"""Pictures of sites, and films of machines at work."""
