"""`Agent`, the public API, with its parts, and the driver that takes its runs through the graph."""
