"""Films of flights, and plots of scores."""
