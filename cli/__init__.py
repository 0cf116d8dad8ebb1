"""The vtcodebook command. Each subcommand parses its flags, calls its function and reports."""
