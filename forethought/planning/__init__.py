"""Makes plans, checks them, and writes the answer from their results."""
