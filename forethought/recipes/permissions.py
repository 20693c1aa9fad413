"""What a recipe asks to do unasked, and the user's grant of that for one version of the file."""

import glob
import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import delete, insert, select

from forethought.config.settings import LOCAL_USER, Settings
from forethought.errors import ToolError
from forethought.recipes.format import Fields
from forethought.recipes.templates import Rendering
from forethought.state.recipe import Server
from forethought.state.references import map_texts
from forethought.state.rules import Rule
from forethought.storage.database import Database
from forethought.storage.tables import recipe_grants
from forethought.tools.shell_binding import Value, bind_command


@dataclass(frozen=True)
class Permissions:
    file: Path
    version: str
    rules: list[Rule]
    auto: bool = False

    @property
    def are_needed(self) -> bool:
        return bool(self.rules) or self.auto

    @property
    def digest(self) -> str:
        """A parameter may stand in a rule, so the rules count as well as the file."""
        granted = [str(self.file), self.version, [rule.model_dump_json() for rule in self.rules], *["auto"] * self.auto]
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


def with_literal_values(rules: Any, rendering: Rendering, is_for_a_plan: bool) -> Any:
    """A parameter's value in a rule is that value and no glob, spelled as the gate will see it."""

    def pattern(name: str, written: Any) -> Any:
        if not isinstance(written, str):
            return written
        pieces = [Value(_escaped(name, part)) if is_value else part for part, is_value in rendering.pieces(written)]
        if name == "command" and is_for_a_plan and len(pieces) > 1:
            with suppress(ToolError):
                return bind_command([piece for piece in pieces if piece != ""]).display
        return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)

    def literal(rule: Any) -> Any:
        if not isinstance(rule, dict) or not isinstance(args := rule.get("args"), dict):
            return map_texts(rule, rendering.filled)
        return map_texts(rule, rendering.filled) | {"args": {name: pattern(name, one) for name, one in args.items()}}

    return list(map(literal, rules)) if isinstance(rules, list) else rules


def _pinned(server: Server) -> dict[str, str]:
    return {name: _escaped(name, text) for name, text in (("url", server.url), ("headers", server.shown_headers))}


def _escaped(argument: str, text: str) -> str:
    return text.replace("*", "%2A") if argument == "url" else glob.escape(text)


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

    def count(self, file: Path) -> int:
        """For any version and values."""
        with self.database.read() as connection:
            return len(connection.execute(select(recipe_grants).filter_by(user=self.user, file=str(file))).all())

    def revoke(self, granted: Permissions | Path) -> int:
        """One grant, or every grant of a file."""
        which = {"file": str(granted)} if isinstance(granted, Path) else {"digest": granted.digest}
        with self.database.write() as connection:
            return connection.execute(delete(recipe_grants).filter_by(user=self.user, **which)).rowcount


def grants_of(database: Database, user: str, settings: Settings) -> Grants:
    """A member cannot loosen the policy, so the grants that count for them are the operator's."""
    return Grants(database, LOCAL_USER if settings.confined else user)
