"""The two model calls of a task: the plan, and the answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from forethought.errors import UnreadableReply
from forethought.models.cascade import Models
from forethought.planning.drafting import Drafter
from forethought.planning.excerpts import excerpt, fit, spell_call, spell_results
from forethought.planning.replies import answer_in, plan_in
from forethought.planning.reply_schema import reply_schema
from forethought.planning.shirking import answered_unread, owes_steps
from forethought.planning.signatures import signature
from forethought.planning.watching import ReplyWatch
from forethought.prompts import Prompt, render
from forethought.state.ledger import Entry, marks_with
from forethought.state.plan import Mark, Plan, Step
from forethought.state.recalled import Recalled
from forethought.state.shapes import Schema
from forethought.tools.base import Tool


@dataclass(frozen=True)
class Proposal:
    plan: Plan
    # Set when the planner answered instead of adding steps.
    answer: str | None
    needs: str


@dataclass(frozen=True)
class Planner:
    models: Models
    tools: Mapping[str, Tool]
    shapes: Mapping[str, Schema]
    entries: Mapping[str, Entry]
    instructions: str

    async def propose(
        self,
        request: str,
        recalled: Recalled,
        plan: Plan,
        problems: list[str],
        faulty: list[Step],
        on_text: Callable[[str], None] | None,
    ) -> Proposal:
        """The next round of `plan`. `faulty` is the last try, if it did not pass the check."""
        tools = [signature(tool, self.shapes.get(name)) for name, tool in self.tools.items()]
        tried = [f"{step.id}: {spell_call(step.tool, step.args, 200)}" for step in faulty]
        prompt = await self._prompt("plan", request, recalled, plan, tools=tools, problems=problems, faulty=tried)
        seen = "\n".join([*(text for _, text in prompt.messages[1:]), self.instructions, recalled.guidance, *tools])
        marks = self._marks_read(recalled)
        drafter = Drafter(self.tools, self.shapes, self.entries, request, seen, marks, recalled.tables)

        async def ask(may_answer: bool) -> dict[str, Any]:
            schema = reply_schema(self.tools.values(), may_answer)
            return await self.models.fill(prompt, schema, watch=ReplyWatch(drafter, plan, on_text))

        reply = await ask(may_answer=not owes_steps(plan, self.entries, self.tools))
        if not plan.steps and not plan_in(reply) and answered_unread(str(reply["needs"]), recalled, self.tools):
            reply = await ask(may_answer=False)
        if written := plan_in(reply):
            return Proposal(drafter.extend(plan, written), None, str(reply["needs"]))
        return Proposal(
            plan.model_copy(update={"open": False, "owes_steps": False}), answer_in(reply), str(reply["needs"])
        )

    async def answer(self, request: str, recalled: Recalled, plan: Plan, on_text: Callable[[str], None] | None) -> str:
        prompt = await self._prompt("answer", request, recalled, plan)
        answer = (await self.models.write(prompt, on_text)).strip()
        if not answer:
            raise UnreadableReply("The model's answer is empty.")
        return answer

    def _marks_read(self, recalled: Recalled) -> list[Mark]:
        return marks_with(recalled.marks, self.entries)

    async def _prompt(self, name: str, request: str, recalled: Recalled, plan: Plan, **values: Any) -> Prompt:
        def build(size: int) -> Prompt:
            turns = recalled.history[-max(size // 200, 1) :]
            return render(
                name,
                request=request,
                instructions=self.instructions,
                guidance=excerpt(recalled.guidance, size),
                history=[(excerpt(turn.request, size // 4), excerpt(turn.answer, size // 4)) for turn in turns],
                tables={path: excerpt(text, size) for path, text in recalled.tables.items()},
                results=spell_results(plan, self.entries, size),
                **values,
            )

        # A provider that counts the reply's schema as input needs room for it.
        return fit(build, int(await self.models.prompt_tokens() * 0.9))
