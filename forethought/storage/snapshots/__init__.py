"""Snapshots of a workspace, which tell what commands and tools changed in it."""
