"""The sandbox of `--auto`: what it shows, what it protects, and what is checked after a command."""
