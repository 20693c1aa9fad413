"""A tool file. Its effects and faults are kept in files, so that they outlive a killed process."""

import asyncio
from pathlib import Path

from forethought import ToolError, tool


def _count(line):
    with Path("calls").open("a") as calls:
        calls.write(f"{line}\n")
    return Path("calls").read_text().splitlines().count(line)


@tool(effect="read")
async def inspect(crate: str) -> dict:
    """Inspect a crate."""
    if _count(f"inspect {crate}") == 1 and crate == "N3":
        raise ToolError("The scanner is busy.")
    return {"crate": crate, "report": f"Crate {crate} is sound. " * 400}


async def load(crate: str) -> str:
    """Load a crate."""
    if crate == "S5":
        _count("jammed S5")
        raise ToolError("The belt is jammed. Use the crane.")
    _count(f"load {crate}")
    return "loaded"


async def crane(crate: str) -> str:
    """Lift a crate aboard."""
    _count(f"crane {crate}")
    return "lifted"


@tool(effect="read")
async def harbour() -> str:
    """Wait for the harbour's leave."""
    _count("harbour")
    while not Path("leave").exists():
        await asyncio.sleep(0.01)
    return "free"


async def seal(crate: str) -> str:
    """Seal a crate."""
    _count(f"seal {crate}")
    return "sealed"
