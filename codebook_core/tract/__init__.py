"""Parameters to outline, areas, resonances, flesh points and sound."""
