"""Fast stand-ins for the simulation: polynomial cells, points and networks."""
