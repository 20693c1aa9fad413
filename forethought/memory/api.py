"""`agent.memory`: what one user's threads remember."""

import builtins
from dataclasses import dataclass
from typing import Any, get_args

from forethought.config.settings import refuse_to_members
from forethought.context import UserContext
from forethought.errors import InputError, NotFound
from forethought.memory import forgetting, gaps, profile
from forethought.memory.cypher import run_cypher
from forethought.memory.graph import Dialect, Graph, as_statements, read_graph
from forethought.memory.search import Search
from forethought.state.memories import MEMORY_CHARACTERS, Gap, Hit, Kind, Memory, causal_link
from forethought.storage.memories import Memories
from forethought.system.threads import in_thread

MOST_HITS = 1000


@dataclass(frozen=True)
class UserMemory:
    _context: UserContext

    async def add(self, text: str) -> Memory:
        return await self._add(Memory(kind="note", text=await self._storable(text, "A memory")))

    async def add_cause(self, cause: str, effect: str, remedy: str = "") -> Memory:
        """When a step fails with an error that reads like `effect`, the replanner is told the cause and the remedy."""
        detail = await self._storable(remedy, "A remedy") if remedy.strip() else ""
        ends = await self._storable(cause, "A cause"), await self._storable(effect, "An effect")
        return await self._add(causal_link(*ends, detail=detail))

    async def search(self, query: str, limit: int = 5, *, kind: Kind | None = None, related: bool = False) -> list[Hit]:
        """By meaning and by keyword, the best first. With `related`, not those that are only the least far off."""
        if not query.strip() or not 0 < limit <= MOST_HITS:
            raise InputError(f"A search needs some words, and a limit from 1 to {MOST_HITS:,}.")
        search = await self._search()
        return await in_thread(search.find, _encodable(query), limit, kind=kind, related=related)

    async def list(self, kind: Kind | None = None, limit: int | None = None) -> list[Memory]:
        """The newest first, without what has been superseded."""
        if kind not in (None, *get_args(Kind)):
            raise InputError(f'The kinds of memory are {", ".join(get_args(Kind))}, and not "{kind}".')
        return await in_thread((await self._memories()).latest, kind, limit)

    async def history(self, id: int) -> builtins.list[Memory]:
        """A memory, its duplicates and what it superseded, the newest first."""
        found = await in_thread((await self._memories()).history, id) if 0 < id < 2**63 else []
        if not found:
            raise NotFound(f"There is no memory {id}.", in_terminal="`forethought memory list` lists them.")
        return found

    async def forget(self, *ids: int, dry_run: bool = False) -> builtins.list[Memory]:
        """Gives all that went: also each one's history, the note and episode of its turn, and what derives from it."""
        for id in ids:
            await self.history(id)
        gone = await in_thread(forgetting.forget, await self._memories(), ids, dry_run)
        if not dry_run:
            await in_thread((await self._search()).scrub)
        return gone

    async def forget_all(self) -> None:
        """Every memory, gap, summary and preference, and what derives from them. Threads stay."""
        await in_thread(forgetting.forget_all, await self._memories())
        await in_thread((await self._search()).erase)

    async def reindex(self) -> None:
        await in_thread((await self._search()).rebuild)

    async def graph(self) -> Graph:
        return await in_thread(read_graph, await self._memories())

    async def cypher(self, query: str) -> builtins.list[dict[str, Any]]:
        # The engine runs in this process, and can read files.
        refuse_to_members(await self._context.settings(), "run a Cypher query")
        return await in_thread(run_cypher, await self.graph(), _encodable(query))

    async def export(self, database: Dialect = "neo4j") -> str:
        """The graph as Cypher statements."""
        if database not in get_args(Dialect):
            raise InputError(f'The graph is exported for neo4j or memgraph, and not "{database}".')
        return "".join(f"{statement}\n" for statement in as_statements(await self.graph(), database))

    async def profile(self) -> dict[str, str]:
        return await in_thread(profile.read_profile, await self._context.database(), self._context.user)

    async def set_preference(self, name: str, value: str = "") -> None:
        """With no value, remove it."""
        value = await self._storable(value, "A preference") if value.strip() else ""
        await in_thread(profile.set_preference, await self._context.database(), self._context.user, name, value)

    async def gaps(self, closed_too: bool = False) -> builtins.list[Gap]:
        return await in_thread(gaps.read_gaps, await self._context.database(), self._context.user, closed_too)

    async def close_gap(self, id: int, erase: bool = False) -> None:
        await in_thread(gaps.close_gap, await self._context.database(), self._context.user, id, erase)

    @property
    def pending(self) -> int:
        """How many model calls are still to follow this agent's answers."""
        return self._context.jobs.pending

    async def settle(self) -> None:
        """Wait for those, and for all else that follows an answer. Leaving `async with` does so too."""
        await (await self._context.database()).afterwards.catch_up()
        await self._context.jobs.settle()

    async def _memories(self) -> Memories:
        return Memories(await self._context.database(), self._context.user)

    async def _search(self) -> Search:
        return Search(await self._memories(), await self._context.settings(), self._context.notify)

    async def _storable(self, text: str, what: str) -> str:
        if not 0 < len(text.strip()) <= MEMORY_CHARACTERS:
            raise InputError(f"{what} has 1 to {MEMORY_CHARACTERS:,} characters. Add a long text in parts.")
        # It will be put in prompts, so what a rule blocks there would stop every run that recalls it.
        screened, blocked_by = await self._context.screen(_encodable(text).strip())
        if blocked_by:
            raise InputError(f'{what} cannot hold this: it is blocked by the rule "{blocked_by}".')
        return screened

    async def _add(self, memory: Memory) -> Memory:
        memories = await self._memories()

        def add() -> Memory:
            with memories.database.write() as connection:
                return memories.add(connection, memory, one_of_many=True)

        return await in_thread(add)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", " ")


async def chat_command(memory: UserMemory, message: str) -> str | None:
    """The reply to show, or None if the message is no command."""
    match message.split(maxsplit=2):
        case ["/set_preference"]:
            preferences = [f"{name}: {value}" for name, value in (await memory.profile()).items()]
            return "\n".join(preferences) or "No preference is set. Try: /set_preference style concise"
        case ["/set_preference", name, *value]:
            await memory.set_preference(name, *value)
            return (
                f"Your preference for {name} is now: {value[0].strip()}"
                if value
                else f"You have no preference for {name}."
            )
        case ["/remember"]:
            raise InputError("Say what to remember, as in: /remember Deliveries to Ghent go by rail.")
        case ["/remember", *_]:
            added = await memory.add(message.strip().removeprefix("/remember"))
            return f"Remembered, as memory {added.id}."
    return None
