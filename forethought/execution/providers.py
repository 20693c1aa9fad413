"""Draws on context providers: the user's functions whose results the planner reads before it plans."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forethought.errors import InputError
from forethought.execution.attempts import Attempts
from forethought.execution.dispatch import brief, describe, dispatch
from forethought.state.ledger import Entry
from forethought.state.recalled import Recalled
from forethought.state.references import as_text
from forethought.text.display import did_you_mean, excerpt
from forethought.text.words import mentions
from forethought.tools.base import Tool
from forethought.tools.calls import Call, Prepared

SECONDS = 10
CHARACTERS = 4000


@dataclass(frozen=True)
class Providers:
    tools: Mapping[str, Tool]
    attempts: Attempts

    async def add_to(self, recalled: Recalled, request: str, named: Collection[str] = ()) -> Recalled:
        """Those that the request calls for, and those that are named. Each is drawn on once."""
        known = {name: tool for name, tool in self.tools.items() if tool.cues is not None}
        for name in (name for name in named if name not in known):
            raise InputError(f'A strategy draws on "{name}", which is no context provider.{did_you_mean(name, known)}')
        said = f"{recalled.phase.goal}\n{request}" if recalled.phase else request
        wanted = [tool for name, tool in known.items() if name in named or mentions(said, tool.cues or ())]
        if not (wanted := [tool for tool in wanted if tool.name not in recalled.provided]):
            return recalled
        texts = await asyncio.gather(*(self._draw(tool, request) for tool in wanted))
        given = {tool.name: text for tool, text in zip(wanted, texts, strict=True) if text}
        marks = {*recalled.marks, *("untrusted" for name in given if known[name].source == "outside")}
        return recalled.model_copy(update={"provided": recalled.provided | given, "marks": sorted(marks)})

    async def _draw(self, tool: Tool, request: str) -> str:
        """One that fails, or that the policy does not simply allow, is left out. The trace says why."""
        attempts = self.attempts
        args = {"request": request} if "request" in tool.parameters.get("properties", {}) else {}
        call = Call(tool, args, {}, frozenset(attempts.gate.recipe.marks))
        entry = Entry(key=f"context/{tool.name}", step_id=tool.name, tool=tool.name, effect="read", fingerprint="-")
        with attempts.journal.span("context.provided", provider=tool.name) as event:
            if (verdict := await attempts.gate.admit(call, entry)).action != "allow":
                event.data["error"] = verdict.reason
                return ""
            context = attempts.contexts.make(Prepared(call, entry, None), SECONDS, False, event.id)
            try:
                result = (await dispatch(call, context, SECONDS, attempts.budget.limits)).result
            except Exception as error:
                event.data["error"] = describe(error)
                return ""
            event.data["result"] = brief(result, attempts.mask)
        return "" if result is None else excerpt(as_text(result), CHARACTERS)
