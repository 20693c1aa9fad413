"""Calls context providers: the user's functions whose results the planner reads before it plans."""

import asyncio
from collections.abc import Collection

from forethought.errors import InputError
from forethought.execution.dispatch import describe, dispatch
from forethought.execution.steps import StepRunner
from forethought.state.ledger import Entry
from forethought.state.recalled import Recalled
from forethought.state.references import as_text
from forethought.text.display import did_you_mean, excerpt
from forethought.text.words import mentions
from forethought.tools.base import Tool
from forethought.tools.calls import Call, PreparedCall

SECONDS = 10
CHARACTERS = 4000


async def add_provider_context(runner: StepRunner, recalled: Recalled, named: Collection[str]) -> Recalled:
    """From the providers that the request calls for, and those that are named. Each is called once."""
    request = runner.context.recipe.request
    known = {name: tool for name, tool in runner.context.tools.items() if tool.cues is not None}
    for name in (name for name in named if name not in known):
        raise InputError(f'A strategy draws on "{name}", which is no context provider.{did_you_mean(name, known)}')
    said = f"{recalled.phase.goal}\n{request}" if recalled.phase else request
    wanted = [tool for name, tool in known.items() if name in named or mentions(said, tool.cues or ())]
    if not (wanted := [tool for tool in wanted if tool.name not in recalled.provided]):
        return recalled
    texts = await asyncio.gather(*(_provided_by(tool, request, runner) for tool in wanted))
    given = {tool.name: text for tool, text in zip(wanted, texts, strict=True) if text}
    marks = {*recalled.marks, *("untrusted" for name in given if known[name].source == "outside")}
    return recalled.model_copy(update={"provided": recalled.provided | given, "marks": sorted(marks)})


async def _provided_by(tool: Tool, request: str, runner: StepRunner) -> str:
    """One that fails, or that the policy does not simply allow, is left out. The trace says why."""
    args = {"request": request} if "request" in tool.parameters.get("properties", {}) else {}
    call = Call(tool, args, {}, frozenset(runner.context.recipe.marks))
    entry = Entry(key=f"context/{tool.name}", step_id=tool.name, tool=tool.name, effect="read", fingerprint="-")
    with runner.journal.span("context.provided", provider=tool.name) as event:
        if (verdict := await runner.gate.admit(call, entry)).action != "allow":
            event.data["error"] = verdict.reason
            return ""
        context = runner.step_context(PreparedCall(call, entry, None), SECONDS, False, event.id)
        try:
            result = (await dispatch(call, context, SECONDS, runner.budget.limits)).result
        except Exception as error:
            event.data["error"] = describe(error)
            return ""
        event.data["result"] = runner.journal.brief(result)
    return "" if result is None else excerpt(as_text(result), CHARACTERS)
