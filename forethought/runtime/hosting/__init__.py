"""The graph under a host, which is Studio's server or a parent graph: it keeps the checkpoints and the messages."""
