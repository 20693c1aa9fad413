"""Keeps a benchmark's made-up threads and memories out of the user's own servers."""

import os


def leave_servers_alone() -> None:
    for name in ("DATABASE_URL", "REDIS_URL", "MEMORY", "MEMORY__VECTORS_URL", "BROKERS", "WEBHOOKS", "NOTIFICATIONS"):
        os.environ.pop(f"FORETHOUGHT_{name}", None)
