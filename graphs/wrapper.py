"""Gives each node its services, journals it, and enforces limits, cancellation and thread ownership."""

import time
from collections.abc import Callable, Coroutine
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from pydantic_core import to_jsonable_python

from forethought.errors import (
    InputError,
    LimitReached,
    ModelMisconfigured,
    ModelUnavailable,
    RunCancelled,
    TextBlocked,
    UnreadableReply,
)
from forethought.runtime.resources import Resources
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import QUICK_SECONDS, marks_with, waits_for_workers
from forethought.state.plan import Plan
from forethought.state.results import pending_in
from forethought.state.run import Halt
from forethought.storage.runs import BIG_ANSWER

Node = Callable[[AgentState, Services], Coroutine[Any, Any, Update]]

# The key in `configurable`. LangGraph keeps one that begins so out of checkpoints and traces.
RESOURCES = "__forethought_resources"

_HALTS: dict[type[Exception], Any] = {
    LimitReached: "limit",
    RunCancelled: "cancelled",
    TextBlocked: "blocked",
    ModelMisconfigured: "settings",
    InputError: "settings",
    ModelUnavailable: "model",
    UnreadableReply: "model",
}
# A run that is being stopped needs these to start and end in order. They run no tool, and can do without a model.
_UNSTOPPABLE = ("screening", "confidence_check", "knowledge_extraction")
_DECISIONS = ("status", "problems", "confidence", "halt")


def wrap(node: Node) -> Callable[..., Coroutine[Any, Any, Update]]:
    """For `Agent`, which holds the thread for the whole run."""

    async def wrapped(state: AgentState, config: RunnableConfig) -> Update:
        resources, thread_id = config["configurable"][RESOURCES], config["configurable"]["thread_id"]
        if (recorder := resources.active[thread_id].recorder).has_costly_work:
            # Only now is there a checkpoint that has it.
            await recorder.flush()
        is_planning = node.__name__ in ("planning", "replanning")
        resources.active[thread_id] = services = await resources.with_servers(resources.active[thread_id], is_planning)
        if state.stored_answer and state.answer:
            state = state.model_copy(update={"answer": await services.recorder.read_answer(state.stored_answer)})
        update = await run_node(node, state, services, resources)
        return update | await _set_aside(update["answer"], services) if "answer" in update else update

    return wrapped


async def run_node(node: Node, state: AgentState, services: Services, resources: Resources) -> Update:
    model_calls, began = services.budget.model_calls, time.monotonic()
    try:
        update = await _journaled(node, state, services)
    except GraphInterrupt:
        if not waits_for_workers(services.entries):
            _announce_waiting(services)
            await services.recorder.save(status="waiting")
        raise
    is_slow, has_written = time.monotonic() - began > QUICK_SECONDS, "head" in update
    services.recorder.has_costly_work = is_slow or has_written or services.budget.model_calls > model_calls
    await _record(update, state, services)
    if services.run.ended_at and node.__name__ == "confidence_check":
        await resources.let_go(services)
    return update


async def _set_aside(answer: str | None, services: Services) -> Update:
    """Every checkpoint would hold a big answer anew."""
    digest = await services.recorder.store_answer(answer)
    return {"stored_answer": digest, "answer": answer[:BIG_ANSWER] if answer else answer}


async def _journaled(node: Node, state: AgentState, services: Services) -> Update:
    name, journal = node.__name__, services.journal
    journal.node_id, journal.round = None, state.plan.round
    with journal.span("node", name=name) as event:
        journal.node_id = event.id
        try:
            work = node(state, services)
            update = await (work if name in _UNSTOPPABLE or state.halt else services.recorder.unless_stopped(work))
        except tuple(_HALTS) as error:
            kind = next(kind for cause, kind in _HALTS.items() if isinstance(error, cause))
            message = services.journal.mask(str(error))
            limit = error.limit if isinstance(error, LimitReached) else ""
            update = {"halt": Halt(kind=kind, message=message, node=name, limit=limit), "status": "running"}
        finally:
            journal.node_id = None
        decided = {key: update[key] for key in _DECISIONS if update.get(key) and update[key] != "running"}
        event.data |= to_jsonable_python(decided)
    return update


def _announce_waiting(services: Services) -> None:
    pending = [ask.model_dump(exclude={"args", "asked_at"}) for ask in pending_in(services.entries.values())]
    services.journal.record("run.waiting", pending=pending)


def _connected_tools(plan: Plan, services: Services) -> set[str]:
    connected = {name for name, tool in services.tools.items() if tool.origin}
    return connected and connected & {call.tool for step in plan.steps for call in (step, step.fallback) if call}


async def _record(update: Update, state: AgentState, services: Services) -> None:
    """Copy to the run's record what other processes show: its plan, and how it ended."""
    recorder = services.recorder
    # What `recall` noted may have been lost with its process. The checkpoint has it still.
    if state.run_id == recorder.run.id:
        recorder.note(marks=sorted({*recorder.run.marks, *state.recalled.marks, *state.recalled.earlier_marks}))
    if "plan" in update:
        recorder.note(tools=sorted({*recorder.run.tools, *_connected_tools(update["plan"], services)}))
    status = update.get("status", "running")
    if status in ("running", "waiting") or (state.halt and "confidence" not in update):
        plan = update.get("plan", state.plan)
        if recorder.run.status == "waiting":
            await recorder.save(status="running", plan=plan)
        elif "plan" in update:
            recorder.save_soon(status="running", plan=plan)
        elif recorder.has_costly_work:
            recorder.save_soon()
        return
    ending = {key: update.get(key) for key in ("status", "answer", "confidence", "halt")}
    answer = services.journal.brief(update["answer"] or "")
    services.journal.record("run.ended", status=status, answer=answer)
    await recorder.save(**ending, marks=marks_with(recorder.run.marks, services.entries), ended_at=time.time())
    await services.step_runner.hooks.at_end()
