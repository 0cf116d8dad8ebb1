"""The vtcodebook command. One module for each subcommand: it parses, calls and reports."""
