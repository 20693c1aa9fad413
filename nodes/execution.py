"""The nodes that act on a plan: `ethics_gate` and `execution`."""

import time
from contextlib import suppress
from functools import partial

from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from forethought.errors import InputError
from forethought.execution import RESPONSE_SCHEMA, decisions_in, review_request
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import step_of, waits_for_workers
from forethought.state.results import pending_in, report
from forethought.state.run import Pending


async def ethics_gate(state: AgentState, services: Services) -> Update:
    """Judge the whole plan, and ask a person once about all that is pending."""
    executor = services.executor
    if not state.waits_in:
        await executor.preview(state.plan, services.recipe.review or services.settings.planning.mode == "interactive")
    if services.recipe.dry_run:
        status = "refused" if executor.failures(state.plan) else "planned"
        return {"status": status, "answer": report("A dry run: nothing ran.", state.plan, services.entries)}
    if waits_for_workers(services.entries):
        # The run lets go of its worker. A person is asked only once nothing else can move.
        interrupt({"pending": []})
        return {"status": "running", "problems": []}
    if pending := pending_in(services.entries.values()):
        if services.run.hosted:
            await _ask_through_the_host(state, pending, services)
        else:
            # `Agent` reads and writes the ledger. Its checkpoints need no copy of big arguments.
            interrupt({"pending": [ask.model_dump(exclude={"args"}) for ask in pending]})
            await executor.decide(state.plan, [], asked_before=time.time())
    return {"status": "running", "problems": [] if state.waits_in else executor.problems(state.plan)}


async def _ask_through_the_host(state: AgentState, pending: list[Pending], services: Services) -> None:
    # Decisions go by place, so the order must be the same when the node runs again.
    places = {step.id: place for place, step in enumerate(state.plan.steps)}
    pending.sort(key=lambda ask: (places.get(step_of(ask.step), -1), len(ask.step), ask.step))
    ask = partial(review_request, pending, services.tools)
    reply = interrupt(ask(""), response_schema=RESPONSE_SCHEMA)
    # LangGraph gives every reply that this checkpoint has ever had, and only the last is meant.
    with suppress(GraphInterrupt):
        while True:
            reply = interrupt(None)
    if services.run.status != "waiting":
        # The reply is to a question of another branch, so its author has not been told what has been done since.
        rows = (services.entries[one.step] for one in pending)
        await services.recorder.ledger.save(*(row.change(forks_at=0) for row in rows))
    try:
        await services.executor.decide(state.plan, decisions_in(reply, pending, services.tools), time.time())
    except InputError as problem:
        # A reply is kept for good, so a bad one must lead to a new question and not to an error.
        interrupt(ask(str(problem)), response_schema=RESPONSE_SCHEMA)


async def execution(state: AgentState, services: Services) -> Update:
    """Run all that can run."""
    await services.subtasks.wake()
    services.step_runner.messages = state.messages
    await services.executor.run(state.plan)
    waiting = pending_in(services.entries.values()) or waits_for_workers(services.entries)
    return {"status": "waiting" if waiting else "running", "problems": services.executor.problems(state.plan)}
