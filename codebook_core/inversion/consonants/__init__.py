"""Gestures to movement: what each asks of the mouth, and when."""
