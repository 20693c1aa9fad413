"""What the agent knows beyond the request."""
