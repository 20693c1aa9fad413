"""The two model calls of a task: the plan, and the answer."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from forethought.errors import UnreadableReply
from forethought.memory.wording import only_tells
from forethought.models.cascade import Models
from forethought.planning.approach import Approach
from forethought.planning.briefing import Briefing
from forethought.planning.conditions import decide, is_ready_to_decide
from forethought.planning.data_answers import asked, misfit, unwrapped
from forethought.planning.drafting import Drafter
from forethought.planning.excerpts import fit, spell_call
from forethought.planning.intentions import effects_of, left_to_do
from forethought.planning.leads import Leads
from forethought.planning.offers import offered
from forethought.planning.replies import WrittenPlan, answer_in, plan_in, reason_in, strategy_in
from forethought.planning.reply_schema import first_schema, later_schema
from forethought.planning.routing import shown_tools
from forethought.planning.shirking import answered_unread, claims_an_action, owes_steps
from forethought.planning.signatures import signature
from forethought.planning.watching import ReplyWatch
from forethought.planning.wiring import Wiring
from forethought.prompts import Image, Prompt, render
from forethought.state.ledger import Entry, marks_with
from forethought.state.plan import Plan, Step
from forethought.state.recalled import Recalled
from forethought.state.references import as_text
from forethought.state.shapes import Schema
from forethought.tools.base import Tool

# For one round: with every tool, without those that went nowhere, and with only `ask_user`.
TRIES = 3


@dataclass(frozen=True)
class Proposal:
    plan: Plan
    # Set when the planner answered instead of adding steps.
    answer: str | None
    needs: str
    # Set when it chose a strategy instead.
    strategy: str = ""


@dataclass(frozen=True)
class Planner:
    models: Models
    tools: Mapping[str, Tool]
    shapes: Mapping[str, Schema]
    entries: Mapping[str, Entry]
    instructions: str
    load_images: Callable[[Sequence[str]], Awaitable[tuple[Image, ...]]]
    approach: Approach = field(default_factory=Approach)

    def narrowed(self, request: str, recalled: Recalled, plan: Plan) -> "Planner":
        shown = shown_tools(self.tools, request, recalled, plan, self.entries.values(), self.instructions)
        return replace(self, tools=shown)

    @property
    def signatures(self) -> list[str]:
        return [signature(tool, self.shapes.get(name)) for name, tool in self.tools.items()]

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
        leads = Leads(Wiring(self.tools, self.shapes), self.entries, request, plan)
        if leads.must_go_on and (calls := list(leads.redirections())):
            drafter = self._drafter(request, recalled, [request, as_text([call.args for call in calls])])
            return Proposal(drafter.extend(plan, WrittenPlan(calls, open=True)).plan, None, "")
        if not leads.must_go_on and is_ready_to_decide(request, plan, self.tools, self.entries):
            actions = sorted(effects_of(self.tools))
            prompt = await self.prompt("decide", plan.decided or request, recalled, plan, actions=actions)
            plan = await decide(self.models, prompt, actions, request, plan)
            if not plan.intended:
                return Proposal(_closed(plan), await self.answer(request, recalled, plan, on_text), "")
        whole_request, request = request, plan.decided or request
        tools = self.signatures
        tried = [f"{step.id}: {spell_call(step.tool, step.args, 200)}" for step in faulty]
        offer = offered(self.tools, self.entries.values(), request, faulty)
        may_answer = not (self.approach.must_use_tools or owes_steps(plan, self.entries, self.tools))
        # The results show each step's failure already.
        notes = [problem for problem in problems if " did not succeed: " not in problem]
        if must_look := leads.must_go_on and bool(leads.narrow(offer)):
            offer, may_answer, notes = leads.narrow(offer), False, [*notes, *leads.notes()]
        was_asking = False
        for tries_left in reversed(range(TRIES)):
            is_first = not plan.steps and not notes
            values: dict[str, Any] = {
                "tools": tools,
                "problems": notes,
                "faulty": tried,
                "intended": leads.sought if must_look else [*leads.sought, *left_to_do(plan, request)],
            }
            values |= {"only_tells": only_tells(request), "was_asking": was_asking, "approach": self.approach}
            prompt = await self.prompt("plan" if is_first else "replan", request, recalled, plan, **values)
            drafter = self._drafter(request, recalled, [whole_request, self._given(prompt, whole_request), *tools])
            schema = (first_schema if is_first else later_schema)(offer, may_answer, self.approach)
            reply = await self.models.fill(prompt, schema, watch=ReplyWatch(drafter, plan, on_text))
            if strategy_in(reply) in self.approach.strategies:
                return Proposal(plan, None, reason_in(reply), strategy_in(reply))
            if (written := plan_in(reply)) is None:
                if is_first and may_answer and self._shirks(reply, request, recalled):
                    may_answer = False
                    continue
                return Proposal(_closed(plan), answer_in(reply), reason_in(reply))
            # Said at once, "answer from memory" makes a small model invent what it should look up.
            if is_first and not was_asking and tries_left and recalled.memories and written.calls[0].tool == "ask_user":
                was_asking = True
                continue
            draft = drafter.extend(plan, written)
            needs_steps = problems or not may_answer or not plan.steps or left_to_do(plan, request)
            if len(draft.plan.steps) > len(plan.steps) or not needs_steps:
                return Proposal(draft.plan, None, reason_in(reply))
            plan = plan.model_copy(update={"sought": draft.plan.sought})
            notes += [objection.reason for objection in draft.objections if objection.reason not in notes]
            barred = {objection.tool for objection in draft.objections}
            must_ask = tries_left <= 1 or ("ask_user" in self.tools and leads.only_the_user_knows(barred))
            offer = [tool for tool in offer if tool.name not in barred and (not must_ask or tool.name == "ask_user")]
            may_answer = not plan.owes_steps and not (must_look and tries_left > 1)
        if plan.steps:
            return Proposal(_closed(plan), await self.answer(request, recalled, plan, on_text), "")
        return Proposal(plan, " ".join(["I cannot do this with the tools that I have.", *notes]), "")

    def rewire(self, request: str, recalled: Recalled, plan: Plan) -> Proposal | None:
        """The next round of a plan that code can mend from the results, with no model call."""
        seen = [request, *(as_text(step.args) for step in plan.latest_steps)]
        rewired = self._drafter(request, recalled, seen).rewire(plan)
        return Proposal(rewired, None, "") if rewired else None

    async def answer(self, request: str, recalled: Recalled, plan: Plan, on_text: Callable[[str], None] | None) -> str:
        effects = effects_of(self.tools)
        has_acted = any(
            row.status == "done" and row.tool in effects and not self.tools[row.tool].builtin
            for row in self.entries.values()
        )
        prompt = await self.prompt("answer", request, recalled, plan, has_acted=has_acted)
        answer = (await self.models.write(prompt, on_text)).strip()
        if not answer:
            raise UnreadableReply("The model's answer is empty.")
        return answer

    async def answer_as_data(self, request: str, recalled: Recalled, plan: Plan, schema: Schema, draft: str) -> str:
        """One line of JSON that fits the schema. A reply that does not goes back to the model."""
        problem = ""
        for _ in range(TRIES):
            values = {"schema": as_text(schema), "draft": draft, "problem": problem}
            reply = await self.models.fill(await self.prompt("data", request, recalled, plan, **values), asked(schema))
            data = unwrapped(reply, schema)
            if not (problem := misfit(data, schema)):
                return json.dumps(data, ensure_ascii=False)
        raise UnreadableReply(f"The model's answer does not fit the recipe's response schema: {problem}")

    def _shirks(self, reply: dict[str, Any], request: str, recalled: Recalled) -> bool:
        wiring = Wiring(self.tools, self.shapes)
        is_unread = answered_unread(reason_in(reply), answer_in(reply), request, recalled, wiring)
        return is_unread or claims_an_action(answer_in(reply), request, self.tools)

    def _given(self, prompt: Prompt, request: str) -> str:
        """What the model has read, less the values of its own that come back to it in failed calls."""
        text = "\n".join(text for _, text in prompt.messages[1:])
        known = as_text([request, *(entry.result for entry in self.entries.values())])
        for entry in self.entries.values():
            for value in entry.args.values() if entry.status != "done" else ():
                if isinstance(value, str) and len(value) > 2 and value not in known:
                    text = text.replace(value, "")
        return text

    def _drafter(self, request: str, recalled: Recalled, read: list[str]) -> Drafter:
        seen = "\n".join([*read, self.instructions, recalled.guidance, recalled.standing])
        marks = marks_with(recalled.marks, self.entries)
        return Drafter(Wiring(self.tools, self.shapes), self.entries, request, seen, marks, recalled)

    async def prompt(self, name: str, request: str, recalled: Recalled, plan: Plan, **values: Any) -> Prompt:
        images = await self.load_images(recalled.images)
        briefing = Briefing(request, recalled, plan, self.entries, self.instructions)

        def build(size: int) -> Prompt:
            return replace(render(name, **briefing.values(name, size), **values), images=images)

        # A provider that counts the reply's schema as input needs room for it.
        return fit(build, int(await self.models.prompt_tokens() * 0.9))


def _closed(plan: Plan) -> Plan:
    return plan.model_copy(update={"open": False, "owes_steps": False})
