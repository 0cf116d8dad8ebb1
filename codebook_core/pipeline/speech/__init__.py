"""The commands that read speech: track, invert and tune_k."""
