"""The variables from which credentials are taken."""

import os

from forethought.config.settings import Settings
from forethought.config.sources import read_env_file


def read_variables(settings: Settings) -> dict[str, str]:
    """The environment, over a trusted workspace's .env, over the home's. It blocks."""
    local = read_env_file(settings.workspace / ".env", expand=True) if settings.trusted else {}
    given = {name: value.strip() for name, value in os.environ.items() if value.strip()}
    return read_env_file(settings.home / ".env", expand=True) | local | given
