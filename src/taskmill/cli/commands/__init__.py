"""Each module declares a few related commands."""
