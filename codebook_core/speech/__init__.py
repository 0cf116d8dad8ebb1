"""Recordings and formant tables to observations and their weights."""
