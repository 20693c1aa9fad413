"""`agent.apis`: imports REST APIs, and approves their operations."""

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from forethought.config.services import Registry
from forethought.config.settings import refuse_to_members
from forethought.config.sources import validated
from forethought.connections.openapi.documents import is_url, load_document
from forethought.connections.openapi.importing import Origin, as_candidate, import_document, rate_candidates
from forethought.connections.openapi.store import Operations
from forethought.context import UserContext
from forethought.errors import InputError, faulty
from forethought.state.operations import Candidate
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean
from forethought.text.words import valid_name


@dataclass(frozen=True)
class Scan:
    # What is new or has changed since the last import.
    candidates: list[Candidate]
    # One for each document that could not be read. Its operations stay as they were.
    errors: list[str]


class ApiInfo(BaseModel):
    name: str
    # The name that it was imported under, which its usual credentials' variables have.
    first_name: str
    spec: str
    # The server that was given in place of the document's own.
    base_url: str | None
    operations: int
    approved: int
    # What the import lacks, a sentence each.
    notices: list[str]


@dataclass(frozen=True)
class Apis:
    _context: UserContext

    async def add(
        self,
        spec: str | Path,
        name: str | None = None,
        *,
        base_url: str | None = None,
        credentials: Mapping[str, str] | None = None,
    ) -> list[Candidate]:
        """Import a file or a URL. `credentials` names a variable for each security scheme.

        What is left out stays as it was in an earlier import from there. An empty `base_url` is the document's own.
        """
        refuse_to_members(await self._context.settings(), "import an API")
        given: dict[str, Any] = {"spec": str(spec), "base_url": base_url, "credentials": credentials}
        given = {key: value or None for key, value in given.items() if value or (key, value) == ("base_url", "")}
        registry = validated(Registry, given, "The import")
        return await self._import(registry, name, Path())

    async def scan(self) -> Scan:
        """Import every API again, and those of the `registries` setting."""
        refuse_to_members(await self._context.settings(), "import an API")
        stored, settings = await in_thread((await self._store()).all), await self._context.settings()
        registries = {one.api: Registry.model_validate(one.registry, extra="ignore") for one in stored}
        registries |= settings.registries
        seen, scan = {(one.name, one.version) for one in stored}, Scan([], [])
        for name, registry in registries.items():
            try:
                found = await self._import(Registry.model_validate(registry.model_dump()), name, settings.workspace)
                scan.candidates.extend(one for one in found if (one.name, one.version) not in seen)
            except InputError as error:
                scan.errors.append(f"{name}: {error}")
        return scan

    async def list(self) -> builtins.list[ApiInfo]:
        found = []
        for api, group in groupby(await in_thread((await self._store()).all), lambda one: one.api):
            stored = [*group]
            origin, approved = Origin.model_validate(stored[0].registry), sum(o.approved == o.version for o in stored)
            notices = _left_out(origin.spec, origin.other_files)
            if not all(one.operation.base_url for one in stored):
                notices.append("Its document names no server, so it cannot be called. Import it again, and give one.")
            place = origin.model_dump(include={"spec", "base_url"})
            found.append(
                ApiInfo(
                    name=api,
                    first_name=origin.first_name or api,
                    **place,
                    operations=len(stored),
                    approved=approved,
                    notices=notices,
                )
            )
        return found

    async def rename(self, api: str, name: str) -> None:
        """Its operations keep their names, their approvals and their credentials' variables."""
        await self.candidates(api)
        if api in (await self._context.settings()).registries:
            raise InputError(f'The setting `registries` names "{api}". Rename it there.')
        if not name or valid_name(name) != name:
            raise faulty("name", "An API's name has 1 to 64 letters, digits, dashes and underscores.")
        await in_thread((await self._store()).rename, api, name)

    async def candidates(self, api: str | None = None) -> builtins.list[Candidate]:
        """Every imported operation, approved or not."""
        stored = await in_thread((await self._store()).all)
        if api is not None and api not in (apis := {one.api for one in stored}):
            raise InputError(f'No API is called "{api}".{did_you_mean(api, apis)}')
        return [as_candidate(one) for one in stored if api in (None, one.api)]

    async def approve(self, *operations: str | Candidate) -> builtins.list[Candidate]:
        """A `Candidate` is approved as it was when it was read, so a change since then still needs approval."""
        refuse_to_members(await self._context.settings(), "approve an API's operations")
        named = await self._named([one for one in operations if isinstance(one, str)])
        versions = {one.name: one.version for one in [*named, *operations] if isinstance(one, Candidate)}
        await in_thread((await self._store()).set, "approved", versions)
        return await self._named(list(versions))

    async def revoke(self, *names: str) -> builtins.list[Candidate]:
        await self._named(list(names))
        await in_thread((await self._store()).set, "approved", dict.fromkeys(names))
        return await self._named(list(names))

    async def remove(self, api: str) -> None:
        await self.candidates(api)
        await in_thread((await self._store()).replace, api, lambda stored: [])

    async def rate(self, goal: str, api: str | None = None) -> builtins.list[Candidate]:
        """Has the model rate each operation's relevance to a goal. Gives the most relevant first."""
        models = await self._context.models()
        ratings = await rate_candidates(models, goal, await self.candidates(api))
        await in_thread((await self._store()).set, "relevance", ratings)
        return sorted(await self.candidates(api), key=lambda one: -(one.relevance or 0))

    async def _import(self, registry: Registry, name: str | None, folder: Path) -> builtins.list[Candidate]:
        if not is_url(registry.spec):
            registry = registry.model_copy(update={"spec": str((folder / Path(registry.spec).expanduser()).resolve())})
        document = await load_document(registry.spec)
        imported = await in_thread(import_document, await self._store(), document, registry, name)
        for notice in _left_out(registry.spec, imported[0].registry["other_files"]):
            self._context.notify(notice)
        return [*map(as_candidate, imported)]

    async def _named(self, names: builtins.list[str]) -> builtins.list[Candidate]:
        known = {one.name: one for one in await self.candidates()}
        for name in (name for name in names if name not in known):
            hint, listing = did_you_mean(name, known), "`forethought tools list --candidates` lists them."
            raise InputError(f'No imported operation is called "{name}".{hint}', in_terminal="" if hint else listing)
        return [known[name] for name in names]

    async def _store(self) -> Operations:
        return Operations(await self._context.database(), self._context.user)


def _left_out(spec: str, files: Sequence[str]) -> list[str]:
    cause = "They could not be had as JSON or YAML from its folder or its server. What they describe is left out."
    return [f"{spec} refers to files that were not read, such as {file}. {cause}" for file in files[:1]]
