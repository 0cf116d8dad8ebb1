"""Area functions to resonances and spectra, through a lossy line."""
