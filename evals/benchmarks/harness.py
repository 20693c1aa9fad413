"""What every benchmark does: it keeps its made-up records out of the user's servers, and prints ratios."""

import os


def show_ratio(name: str, measured: float, base: float, unit: str, target: float) -> None:
    print(f"{name}: {measured / base:.3f} ({measured:.3f} / {base:.3f} {unit}; target {target})", flush=True)


def leave_servers_alone() -> None:
    for name in ("DATABASE_URL", "REDIS_URL", "MEMORY", "MEMORY__VECTORS_URL", "BROKERS", "WEBHOOKS", "NOTIFICATIONS"):
        os.environ.pop(f"FORETHOUGHT_{name}", None)
