"""An MCP server for a simulated house. No real device is touched: each one is an entry in devices.json."""

import json
from pathlib import Path
from typing import Literal

from fastmcp import FastMCP

STATE = Path(__file__).with_name("devices.json")

Room = Literal["hall", "study"]
Switch = Literal["on", "off"]

# The tools are async so that they take turns at the file. Plain functions would run on several threads.
server = FastMCP("Simulated house")


@server.tool(annotations={"readOnlyHint": True})
async def get_devices() -> dict[str, str]:
    """Whether each simulated light and heater is on or off."""
    return _read()


@server.tool(annotations={"idempotentHint": True})
async def switch_light(room: Room, state: Switch) -> str:
    """Turn a room's simulated light on or off."""
    return _switch(f"{room} light", state)


@server.tool(annotations={"idempotentHint": True})
async def switch_heater(room: Room, state: Switch) -> str:
    """Turn a room's simulated heater on or off."""
    return _switch(f"{room} heater", state)


def _read() -> dict[str, str]:
    if STATE.exists():
        return json.loads(STATE.read_text())
    return dict.fromkeys(["hall light", "hall heater", "study light", "study heater"], "off")


def _switch(device: str, state: Switch) -> str:
    STATE.write_text(json.dumps(_read() | {device: state}, indent=2) + "\n")
    return f"The {device} is {state}."


if __name__ == "__main__":
    server.run(show_banner=False)
