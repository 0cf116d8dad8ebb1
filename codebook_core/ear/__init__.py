"""The ear: a speech model's early layers, and a readout that our own estimates taught."""
