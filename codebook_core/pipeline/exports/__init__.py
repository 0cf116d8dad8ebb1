"""The parts of export: its inputs, their tables, and files for other tools."""
