"""What may run, what may be said, and where text came from."""
