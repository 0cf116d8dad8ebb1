"""Recover vocal tract movement from speech. See docs/python.md for a tour."""

__version__ = "0.1.0"
