"""HDF5, tables, audio, Praat's files, pipes and safe writing."""
