"""Measured sensors: where they lie in the model's head, and the shapes that follow them."""
