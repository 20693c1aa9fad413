"""Serves the agent to other programs, through the public API alone."""
