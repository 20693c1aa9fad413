"""What a recipe asks to do unasked, and the user's grant of that for one version of the file."""

import glob
import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, insert, select

from forethought.recipes.format import Fields
from forethought.state.recipe import Server
from forethought.state.rules import Rule
from forethought.storage.database import Database
from forethought.storage.tables import recipe_grants


@dataclass(frozen=True)
class Permissions:
    file: Path
    version: str
    rules: list[Rule]

    @property
    def digest(self) -> str:
        """A parameter may stand in a rule, so the rules count as well as the file."""
        granted = [str(self.file), self.version, [rule.model_dump_json() for rule in self.rules]]
        return hashlib.sha256(repr(granted).encode()).hexdigest()


def rules_asked_for(fields: Fields, servers: list[Server]) -> list[Rule]:
    """Those that it lists, and one for each of its own servers and commands, exactly as they are written."""
    commands = [server.command_line for server in servers if server.command]
    if retry := fields.retry:
        commands += [*(check.command for check in retry.checks), *filter(None, [retry.on_failure])]
    return [
        *(rule for rule in fields.permissions if rule.action == "allow"),
        *(Rule(action="allow", tool="shell", args={"command": glob.escape(one)}) for one in dict.fromkeys(commands)),
        *(Rule(action="allow", tool="http_request", args=_pinned(server)) for server in servers if server.url),
    ]


def _pinned(server: Server) -> dict[str, str]:
    return {"url": server.url.replace("*", "%2A"), "headers": glob.escape(server.shown_headers)}


@dataclass(frozen=True)
class Grants:
    """Its methods block."""

    database: Database
    user: str

    def has(self, asked: Permissions) -> bool:
        with self.database.read() as connection:
            query = select(recipe_grants.c.at).filter_by(user=self.user, digest=asked.digest)
            return connection.scalar(query) is not None

    def add(self, asked: Permissions) -> None:
        key = {"user": self.user, "digest": asked.digest}
        with self.database.write() as connection:
            connection.execute(delete(recipe_grants).filter_by(**key))
            connection.execute(insert(recipe_grants), {**key, "file": str(asked.file), "at": time.time()})

    def revoke(self, file: Path) -> int:
        """Every grant of the file, whatever its version."""
        with self.database.write() as connection:
            return connection.execute(delete(recipe_grants).filter_by(user=self.user, file=str(file))).rowcount
