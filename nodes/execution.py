"""The nodes that act on a plan: `ethics_gate` and `execution`."""

import time

from langgraph.types import interrupt

from forethought.errors import InputError
from forethought.execution import decisions_in
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import waits_for_workers
from forethought.state.results import pending_in, report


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
    error: dict[str, str] = {}
    # Only a host shows the interrupt. `Agent` reads the ledger, and its checkpoints need no copy of big arguments.
    left_out = None if services.run.hosted else {"args"}
    while pending := pending_in(services.entries.values()):
        reply = interrupt({"pending": [ask.model_dump(exclude=left_out) for ask in pending], **error})
        try:
            await executor.decide(state.plan, decisions_in(reply, services.entries.values()), asked_before=time.time())
            break
        except InputError as problem:
            # LangGraph replays a reply for good, so a bad one must lead to a new question and not to an error.
            error = {"error": str(problem)}
    return {"status": "running", "problems": [] if state.waits_in else executor.problems(state.plan)}


async def execution(state: AgentState, services: Services) -> Update:
    """Run all that can run."""
    await services.subtasks.wake()
    await services.executor.run(state.plan)
    waiting = pending_in(services.entries.values()) or waits_for_workers(services.entries)
    return {"status": "waiting" if waiting else "running", "problems": services.executor.problems(state.plan)}
