"""The viewer: one page that holds its own data, script and styles."""
