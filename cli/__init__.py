"""The vtcodebook command. Heavy imports stay inside the commands, so --help is instant."""
