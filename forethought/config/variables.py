"""The variables from which credentials are taken."""

import asyncio
import os

from forethought.config.settings import Settings
from forethought.config.sources import read_env_file
from forethought.errors import ToolError


def read_variables(settings: Settings) -> dict[str, str]:
    """The environment, over a trusted workspace's .env, over the home's. It blocks."""
    local = read_env_file(settings.workspace / ".env", expand=True) if settings.trusted else {}
    given = {name: value.strip() for name, value in os.environ.items() if value.strip()}
    return read_env_file(settings.home / ".env", expand=True) | local | given


async def credential(settings: Settings, variable: str) -> str:
    if value := (await asyncio.to_thread(read_variables, settings)).get(variable):
        return value
    raise ToolError(f"The variable {variable} is not set. Put it in the environment or in the home's .env.")
