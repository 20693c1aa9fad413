"""The agent as an MCP server."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BaseModel, Field

from forethought import Agent, Decision, ForethoughtError, Result
from forethought.config.loading import as_told
from forethought.server.reports import Report, for_the_user, open_to_callers, report_of
from forethought.system.threads import in_thread

PROGRESS_SECONDS = 5
MOST_EVENTS = 200
_Number = Annotated[int, Field(ge=0, lt=2**31)]
_READS = {"readOnlyHint": True}
_INSTRUCTIONS = (
    "Forethought plans a task, checks the plan and runs it in the user's workspace. If a task comes back as waiting, "
    "show the user what is pending. They can settle it in Forethought, after which task_status gives the outcome."
)


class Remembered(BaseModel):
    text: str
    kind: str
    source: str
    untrusted: bool


def mcp_server(agent: Callable[[], Agent]) -> FastMCP[Any]:
    server: FastMCP[Any] = FastMCP(
        "forethought", _INSTRUCTIONS, version=version("forethought"), mask_error_details=True
    )

    @server.tool
    async def run_task(context: Context, task: str, thread_id: str | None = None, dry_run: bool = False) -> Report:
        """Plan and run a task, and give the answer with its sources. A thread_id goes on with that conversation."""
        async with _told(agent()):
            if thread_id is not None and agent().settings.confined:
                # Ids are shared by a whole team, so no member chooses a new one.
                await agent().history(thread_id, limit=0)
            return await _reported(agent().run(task, thread_id, dry_run=dry_run), context)

    @server.tool
    async def answer_approval(
        context: Context,
        thread_id: str,
        decision: Literal["approve", "reject", "answer"],
        steps: list[str] | None = None,
        text: str = "",
    ) -> Report:
        """Settle what a waiting task has pending. `text` is the answer to its question, or why a step is rejected."""
        async with _told(agent()):
            seen_at = time.time()
            result, settings = await agent().threads.result(thread_id), await agent().setup.settings()
            chosen = _steps_for(decision, steps, result, settings.callers.may_approve)
            settled = Decision(action=decision, steps=chosen, text=text)
            return await _reported(agent().resume(thread_id, settled, as_of=seen_at), context)

    @server.tool(annotations=_READS)
    async def task_status(thread_id: str) -> Report:
        """Say how a thread's latest task stands."""
        async with _told(agent()):
            return report_of(await agent().threads.result(thread_id))

    @server.tool(annotations=_READS)
    async def search_memory(query: str, limit: int = 5) -> list[Remembered]:
        """Search what Forethought remembers, by meaning and by keyword."""
        async with _told(agent()):
            hits = await agent().memory.search(query, limit)
        return [Remembered.model_validate(hit, from_attributes=True) for hit in hits]

    @server.tool(annotations=_READS)
    async def read_trace(thread_id: str, turn: _Number | None = None, after: _Number = 0) -> list[dict[str, Any]]:
        """Give a thread's plans, gate decisions, model calls and tool calls, 200 at a time from the number `after`."""
        async with _told(agent()):
            events = await agent().threads.events(thread_id, turn, after)
        # The prompts would fill the caller's context.
        shown = [event for event in events if event.type not in ("node", "step.status")][:MOST_EVENTS]
        return [event.model_dump(mode="json", exclude={"data": {"prompt"}}, exclude_none=True) for event in shown]

    return server


def _steps_for(decision: str, named: list[str] | None, result: Result, may_approve: bool) -> list[str]:
    kinds = {"approve": ["approval"], "answer": ["question"], "reject": ["approval", "question"]}[decision]
    meant = [ask for ask in result.pending if (ask.step in named if named else ask.kind in kinds)]
    if not meant or set(named or ()) - {ask.step for ask in meant}:
        pending = ", ".join(f"{ask.step} ({ask.kind})" for ask in result.pending) or "nothing"
        raise ToolError(f"There is nothing like that to {decision}. Pending: {pending}.")
    allowed = open_to_callers(result, may_approve or decision == "reject")
    if refused := next((ask for ask in meant if ask not in allowed or ask.kind not in kinds), None):
        is_barred = refused.kind == "approval" and not may_approve
        cause = "The setting callers.may_approve is off." if is_barred else f"You cannot {decision} {refused.step}."
        raise ToolError(f"{cause} {for_the_user(result)}")
    return [ask.step for ask in meant]


async def _reported(work: Awaitable[Result], context: Context) -> Report:
    """Many clients give up on a call that is silent for a minute."""
    task, started = asyncio.ensure_future(work), time.monotonic()
    try:
        while not (await asyncio.wait([task], timeout=PROGRESS_SECONDS))[0]:
            await context.report_progress(round(time.monotonic() - started), message="Working")
    finally:
        if task.cancel():
            await asyncio.wait([task])
    return report_of(task.result())


@asynccontextmanager
async def _told(agent: Agent) -> AsyncIterator[None]:
    try:
        yield
    except ForethoughtError as error:
        raise ToolError(str(await in_thread(as_told, error, agent.settings))) from None
