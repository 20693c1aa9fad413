"""What makes the agent better and cheaper with use."""
