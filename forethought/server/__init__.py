"""Serves the agent to other programs: over MCP, A2A and a team's HTTP API."""
