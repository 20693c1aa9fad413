"""Benchmarks of a team's server and workers, as real processes on PostgreSQL."""
