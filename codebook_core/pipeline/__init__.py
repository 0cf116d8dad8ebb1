"""Whole stages from file to file, for one input or a corpus."""
