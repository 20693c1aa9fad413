"""Runs a plan: each step starts when its own inputs are ready, and the ledger records it."""
