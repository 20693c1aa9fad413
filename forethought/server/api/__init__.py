"""A team's HTTP API."""
