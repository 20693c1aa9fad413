"""Takes a recipe's MCP servers through the gate, before any is started."""

from collections.abc import Mapping
from dataclasses import replace

from forethought.execution.attempts import Attempts
from forethought.state.ledger import ASIDE, Entry, fingerprint
from forethought.state.recipe import Recipe, Server
from forethought.tools.builtin import builtin_tool
from forethought.tools.builtin.http_request import http_request
from forethought.tools.calls import Call, stopped_by


def server_rows(recipe: Recipe, entries: Mapping[str, Entry]) -> list[Entry]:
    return [entries[key] for server in recipe.servers if (key := _key(server)) in entries]


def may_start_servers(recipe: Recipe, entries: Mapping[str, Entry]) -> bool:
    statuses = [row.status for row in server_rows(recipe, entries)]
    return bool(statuses) and statuses == ["done"] * len(recipe.servers) and not recipe.dry_run


async def admit_servers(recipe: Recipe, attempts: Attempts) -> None:
    """Each is judged as the command or the request that it is, so the rules for those hold for it too."""
    for server in (server for server in recipe.servers if _key(server) not in attempts.ledger.entries):
        if server.command:
            tool, args = builtin_tool("shell"), {"command": server.command_line}
        else:
            tool, args = http_request(attempts.gate.settings), {"url": server.url, "headers": server.shown_headers}
        key, named = _key(server), fingerprint(tool.name, args)
        entry = Entry(key=key, step_id=key, round=ASIDE, tool=tool.name, args=args, fingerprint=named)
        verdict = await attempts.gate.admit(Call(tool, args, {}, frozenset(recipe.marks)), entry)
        verdict = replace(verdict, reason=f'The recipe uses the MCP server "{server.name}". {verdict.reason}')
        await attempts.set(entry.end("done") if verdict.action == "allow" else stopped_by(verdict, entry))


def _key(server: Server) -> str:
    return f"server/{server.name}"
