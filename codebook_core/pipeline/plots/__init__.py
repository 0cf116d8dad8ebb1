"""plot: its inputs, and the choice of picture, film or page."""
