"""Observations to shapes: candidates, search, refinement, speakers, cross-validation."""
