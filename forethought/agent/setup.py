"""`agent.setup`: reads and changes the settings that are kept in the home. A change counts from the next run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forethought.agent.core import Core
from forethought.config import sources
from forethought.config.documents import MAX_BYTES, MAX_DEPTH, read_text
from forethought.config.loading import trusting_home
from forethought.config.personas import persona_files
from forethought.config.settings import Settings, refuse_to_members
from forethought.config.trust import set_trusted
from forethought.errors import InputError, ModelMisconfigured, faulty
from forethought.state.rules import Policy
from forethought.system.files import rewrite
from forethought.system.threads import in_thread

if TYPE_CHECKING:
    from forethought.storage.moving import Migration


@dataclass(frozen=True)
class Setup:
    _core: Core

    @property
    def _home(self) -> Path:
        return self._core.initial_settings.home

    async def settings(self) -> Settings:
        """What the next run will use."""
        return await self._core.settings()

    async def save(self, changes: Mapping[str, Any]) -> None:
        """Merge changes into the home's config.yaml. Flags, variables and the workspace's file still win over it."""
        from forethought.config.saving import save_settings

        refuse_to_members(self._core.initial_settings, "change the settings")
        await in_thread(save_settings, self._home, changes)

    async def save_key(self, model: str, key: str) -> str:
        """Put the key of a model's provider in the home's .env, which only the user can read. Gives its variable."""
        from forethought.models.endpoint import Endpoint

        refuse_to_members(self._core.initial_settings, "set a model's key")
        variable = Endpoint.named(model, await self.settings()).key_variable
        if not re.fullmatch(r"\w+", variable, re.ASCII):
            raise faulty("model", f'"{model}" does not start with a provider. Write provider:name.')
        if not re.fullmatch(r"[\w.~+/=:|@-]{1,2000}", key, re.ASCII):
            raise faulty("key", "That does not look like an API key. Paste it with no spaces or quotes.")
        await in_thread(_set_variable, self._home / ".env", variable, key)
        return variable

    async def policy(self) -> str:
        """The text of the home's policy file."""
        refuse_to_members(self._core.initial_settings, "read the policy file")
        path = await in_thread(sources.yaml_file, self._home, "policy")
        return await in_thread(lambda: read_text(path) if path.is_file() else "")

    async def save_policy(self, text: str) -> None:
        """Replace the home's policy file, if the text is a sound policy."""
        from forethought.config.yaml_values import parse_yaml

        refuse_to_members(self._core.initial_settings, "change the policy")
        if len(text.encode()) > MAX_BYTES:
            raise InputError(f"A policy may have {MAX_BYTES:,} bytes. Make it smaller.")
        document = parse_yaml(text, "The policy", MAX_DEPTH, MAX_BYTES)
        sources.validated(Policy, {} if document is None else document, "The policy")
        await in_thread(lambda: rewrite(sources.yaml_file(self._home, "policy"), lambda: text))

    async def trust(self, trusted: bool = True) -> None:
        refuse_to_members(self._core.initial_settings, "trust a workspace")
        workspace = self._core.initial_settings.workspace
        await in_thread(lambda: set_trusted(trusting_home(self._home, workspace), workspace, trusted))

    async def personas(self) -> list[str]:
        return list(await in_thread(persona_files, self._home))

    async def model_obstacle(self) -> str | None:
        """What stands between now and a first answer, as far as can be told without calling the model."""
        return None if self._core.given.has_model else await in_thread(_model_obstacle, await self.settings())

    async def local_status(self) -> str:
        """A line for each running server of the local model."""
        from forethought.models.local.running import describe_servers

        refuse_to_members(self._core.initial_settings, "see the local model's server")
        return await in_thread(describe_servers)

    async def stop_local(self) -> int:
        """Stop the local model's servers now, even during a request. Gives how many there were."""
        from forethought.models.local.running import stop_servers

        refuse_to_members(self._core.initial_settings, "stop the local model's server")
        return await in_thread(stop_servers)

    async def migrate(self, to: str) -> "Migration":
        """Move the home's records from SQLite to the empty PostgreSQL database at that URL, and retire the file."""
        from forethought.storage.moving import migrate

        refuse_to_members(self._core.initial_settings, "move the records")
        return await in_thread(migrate, await self.settings(), to)


def _model_obstacle(settings: Settings) -> str | None:
    from forethought.models.endpoint import Endpoint
    from forethought.models.local import is_ready, local_model_status

    if settings.model == "local":
        return None if is_ready() else local_model_status()
    try:
        endpoint = Endpoint.named(settings.model, settings)
    except ModelMisconfigured as error:
        return str(error)
    if endpoint.traits.needs_key and not endpoint.base_url and not endpoint.key(settings):
        return f"{endpoint.name} needs a key, and {endpoint.key_variable} is not set."
    return None


def _set_variable(path: Path, name: str, value: str) -> None:
    def changed() -> str:
        lines = read_text(path).splitlines() if path.is_file() else []
        kept = [line for line in lines if not re.match(rf"\s*(export\s+)?{name}\s*=", line)]
        return "\n".join([*kept, f"{name}={value}", ""])

    rewrite(path, changed)
