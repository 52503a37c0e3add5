"""Makes man pages and shell completion from `weir --help`, so that they cannot drift from it."""
