"""Finding the cheapest path or token: starts, searches and refinement."""
