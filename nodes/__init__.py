"""The graph's nodes, by stage. Each reads the state, calls the run's services, and returns what changes."""
