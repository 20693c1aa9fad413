"""One short file a node: read state, call a service, return an update."""
