"""`agent.inbox`: all that waits for a person."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from forethought.agent.tasks import Tasks
from forethought.events.journal import Listener
from forethought.runtime.records import Records
from forethought.state.background import Proposal
from forethought.state.event import new_id
from forethought.state.run import Result
from forethought.system.threads import in_thread


@dataclass(frozen=True)
class Inbox:
    _records: Callable[[], Awaitable[Records]]
    _tasks: Tasks

    async def waiting(self) -> list[Result]:
        """The runs that wait for an approval, an answer or a word on a doubt, oldest first."""
        records = await self._records()
        return await in_thread(lambda: [records.result(run) for run in records.runs.waiting() if not run.hosted])

    async def proposals(self) -> list[Proposal]:
        return await in_thread((await self._records()).watchers.proposals)

    async def accept(self, id: int, thread: str | None = None, on_event: Listener | None = None) -> Result:
        """Runs a proposal. Its steps pass the gate like any other's."""
        records, thread = await self._records(), thread or new_id()
        before = await in_thread(records.runs.latest, thread)
        proposal = await in_thread(records.watchers.take, id)
        try:
            # Whoever put the file there chose its name.
            return await self._tasks.start(proposal.task, thread, {"marks": ["untrusted"]}, on_event)
        except BaseException:
            if await in_thread(records.runs.latest, thread) == before:
                await in_thread(records.watchers.put_back, proposal)
            raise

    async def dismiss(self, id: int) -> None:
        await in_thread((await self._records()).watchers.take, id)
