"""A quadrotor under unknown physics: hovering, waypoints and obstacles."""
