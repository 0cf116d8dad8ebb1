"""fit and calibrate, and what a calibrated speaker adds to invert."""
