"""What runs with nobody watching: schedules, watchers, and the delivery of events."""
