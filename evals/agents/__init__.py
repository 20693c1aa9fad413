"""The agents that a dataset can be run through."""
