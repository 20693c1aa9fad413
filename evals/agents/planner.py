"""Forethought itself, in the attempt's home."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from forethought import Agent
from forethought.evals.agents.bench import Bench, Talk
from forethought.evals.meter import Meter
from forethought.models.profile import help_for
from forethought.state.event import Event, new_id
from forethought.state.ledger import Decision
from forethought.state.plan import CRITIQUE_SAYS
from forethought.state.run import Pending, without_doubt
from forethought.tools.base import StepContext, Tool
from forethought.tools.functions import as_tool


@asynccontextmanager
async def forethought(bench: Bench) -> AsyncIterator[Talk]:
    outcome, chosen, thread = bench.outcome, bench.settings.model_settings, new_id()
    # The chat model that it is handed may not know its own name, as a recording does not.
    profile = help_for(bench.conditions.model, chosen.profile).name
    agent = Agent(
        bench.chat,
        [_transcribed(as_tool(tool), bench.meter) for tool in bench.stage.tools],
        bench.workspace,
        builtins=False,
        instructions=bench.stage.instructions,
        persona="",
        # Nothing would live to recall its notes, and a server's vectors are the user's own.
        memory={"extraction": False, "vectors_url": None},
        model_settings={"reply_tokens": bench.conditions.reply_tokens, "format": chosen.format, "profile": profile},
        fallback_models=[],
        think_model="",
        planning=bench.conditions.settings.get("planning"),
        confidence=bench.conditions.settings.get("confidence"),
        limits={"model_calls": bench.conditions.max_calls},
        policy=bench.stage.policy,
        home=bench.home,
    )
    # These would lead to the user's own threads and memories. Brokers are fed only from that database, by its workers.
    agent.settings.database_url = agent.settings.redis_url = None

    has_policy = bench.stage.policy is not None
    outcome.approvals = 0 if has_policy else None

    def watch(event: Event) -> None:
        if event.type != "node":
            return
        problems = event.data.get("problems", [])
        for problem in problems:
            bench.meter.note(event.data["name"], problem)
        if event.data["name"] == "metacognition":
            faults = [problem for problem in problems if not problem.startswith(CRITIQUE_SAYS)]
            outcome.plan_checks.append(not faults and "halt" not in event.data)

    async def talk(message: str) -> None:
        result = await agent.run(message, thread, yes=not has_policy, dry_run=bench.case.dry, on_event=watch)
        # The peers ask nobody, so what is left to a person is approved too, unless the case says otherwise.
        while result.pending and not bench.case.dry and all(ask.kind == "approval" for ask in result.pending):
            if outcome.approvals is not None:
                outcome.approvals += len(result.pending)
            result = await agent.resume(thread, *(_decision(ask, bench) for ask in result.pending), on_event=watch)
        # The note of doubt repeats figures, and could pass for part of the answer.
        outcome.answer, outcome.confidence = without_doubt(result.answer or ""), result.confidence
        outcome.gave_up = result.status in ("failed", "refused")
        if result.halt:
            outcome.crash = result.halt.message
            if result.halt.kind == "model" and result.halt.node in ("planning", "replanning"):
                outcome.plan_checks.append(False)
        elif result.status == "waiting":
            outcome.crash = f"It waits for a person: {result.pending[0].reason}"
        if bench.case.dry:
            outcome.proposed = [(step.tool, step.args) for step in result.plan.steps]

    async with agent:
        # Creating the database and loading the graph are set-up, which the clock leaves out for every agent.
        await agent.tools.list()
        for prompt, text in bench.conditions.advice.items():
            await agent.learning.add_variant(prompt, "tried", text)
            await agent.learning.pin_variant(prompt, "tried")
        yield talk


def _decision(ask: Pending, bench: Bench) -> Decision:
    is_approved = bench.stage.approves((ask.tool, ask.args))
    bench.meter.note("user", " ".join([f"{'approves' if is_approved else 'rejects'} {ask.step}", *ask.origins]))
    return Decision(action="approve" if is_approved else "reject", steps=[ask.step])


def _transcribed(tool: Tool, meter: Meter) -> Tool:
    async def run(arguments: dict[str, Any], context: StepContext) -> Any:
        try:
            result = await tool.run(arguments, context)
        except Exception as error:
            meter.tool_called(tool.name, arguments, error=str(error))
            raise
        meter.tool_called(tool.name, arguments, result)
        return result

    return replace(tool, run=run)
