"""Wiring and routes."""
