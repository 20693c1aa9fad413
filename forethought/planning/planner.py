"""Shows the model the transcript and its tools, and takes its reply as an answer or as the next round."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured
from forethought.memory.recall import Recall
from forethought.models.cascade import Models, OnText
from forethought.models.conversation import in_words
from forethought.models.formats import with_note
from forethought.models.transcript import Transcript
from forethought.models.view import View
from forethought.planning.plan_tool import plan_name, plan_spec
from forethought.planning.rounds import Round, read_round
from forethought.planning.routing import Router
from forethought.prompts import Image, Prompt, ToolSpec, render
from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.state.references import as_text
from forethought.state.transcript import Message
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean, excerpt
from forethought.tools.base import Tool

# The turns in view under `context: tight`, beside this one.
TIGHT_TURNS = 3
# For what a reply format and a note add to a prompt.
SPARE_SHARE = 0.05


@dataclass(frozen=True)
class Situation:
    """What the planner is asked about."""

    request: str
    recalled: Recalled
    plan: Plan
    head: str


@dataclass(frozen=True)
class Approach:
    """What a strategy, a mode or a constraint asks of the planner. The default asks nothing."""

    # The only tools that may be called, if not all.
    tools: Collection[str] | None = None
    # The strategies that it may choose, and when each fits.
    strategies: Mapping[str, str] = field(default_factory=dict)
    one_step: bool = False
    with_fallbacks: bool = False
    with_chances: bool = False
    # The tools that a small model's grammar leaves out of this reply.
    spent: Collection[str] = ()


@dataclass(frozen=True)
class Proposal:
    # With the new round, if there is one.
    plan: Plan
    answer: str | None = None
    # The model's message and what it was read as, unless code made the proposal.
    reply: Message | None = None
    round: Round = field(default_factory=Round)


@dataclass(frozen=True)
class Planner:
    models: Models
    tools: Mapping[str, Tool]
    router: Router
    transcript: Transcript
    recall: Recall
    settings: Settings
    load_images: Callable[[Sequence[str]], Awaitable[tuple[Image, ...]]]
    # The tool that reads a part of a long result.
    reader: str

    async def open(self, situation: Situation, notes: Sequence[str] = ()) -> None:
        """Bring the transcript to the situation. `notes` ride on the request, if that is not in it yet."""
        transcript, recalled = self.transcript, situation.recalled
        if not transcript.is_at(situation.head):
            await in_thread(transcript.open, situation.head)
        if self.settings.context == "tight":
            transcript.move_on(transcript.run.number - TIGHT_TURNS)
        if not transcript.turn:
            cut = partial(excerpt, size=await self.models.prompt_tokens() // 2)
            notes = list(filter(None, [recalled.tone, *notes]))
            context = render("turn", today=f"{date.today():%A, %Y-%m-%d}", recalled=recalled, notes=notes, cut=cut)
            seen = {id for one in transcript.messages if one.turn >= transcript.since for id in one.memories}
            memories = dict(zip(recalled.memory_ids, recalled.memories, strict=False))
            request = Message(
                role="user",
                text=situation.request,
                context=context.messages[0].text,
                memories={id: line for id, line in memories.items() if id not in seen},
                tools=recalled.shortlist or [],
                marks=recalled.marks,
            )
            transcript.add(request)

    async def propose(
        self, situation: Situation, approach: Approach, on_text: OnText = None, hint: str = ""
    ) -> Proposal:
        """The model's next reply. It joins the transcript only by `accept`, and a `hint` never does."""
        prompt = await self._prompt(situation, approach)
        reply = await self.models.converse(with_note(prompt, hint) if hint else prompt, on_text)
        reply = reply.model_copy(update={"marks": sorted({*self.transcript.marks, *situation.recalled.marks})})
        if reply.is_answer:
            return Proposal(situation.plan, reply.text, reply)
        round = read_round(reply.calls, situation.plan, self.tools, reply.marks)
        if faults := [*round.faults, *self._not_on_offer(round, approach, situation.plan)]:
            round = Round(faults=faults)
        steps = [*situation.plan.steps, *round.steps]
        plan = situation.plan.model_copy(update={"steps": steps, "complete": round.complete})
        return Proposal(plan, None, reply, round)

    def accept(self, proposal: Proposal, text: str = "") -> None:
        """Each call gets its message at once. That names the call's steps, so it is true whatever comes of them."""
        if reply := proposal.reply:
            self.transcript.add(reply)
            for call in reply.calls:
                steps = proposal.round.by_call.get(call.id, {})
                said = "" if steps else text or "It has not run."
                self.transcript.add(Message(role="tool", call_id=call.id, text=said, steps=steps))

    async def aside(self, name: str, situation: Situation, **values: Any) -> Prompt:
        """A prompt about the conversation, whose reply is no part of it."""
        values |= {"instructions": "\n".join(self._instructions(situation.recalled))}
        values |= {"cut": partial(excerpt, size=await self.models.prompt_tokens() // 4)}
        images = await self.load_images(situation.recalled.images)
        frame = replace(render(name, conversation=[], **values), images=images)
        messages, _ = await self._fitted(frame)
        return replace(render(name, conversation=in_words(messages), **values), images=images)

    async def specs(self, approach: Approach) -> list[ToolSpec]:
        """The tools on offer, beside `plan`."""
        messages, entries = self.transcript.messages, self.transcript.entries
        shown = self.router.shown(messages, entries, await self.models.help(), await self.models.prompt_tokens())
        names = shown if approach.tools is None else [name for name in approach.tools if name in self.router.visible]
        return [replace(self.router.spec(self.tools[name]), is_spent=name in approach.spent) for name in names]

    async def _prompt(self, situation: Situation, approach: Approach) -> Prompt:
        tools, name, recalled = await self.specs(approach), plan_name(self.tools), situation.recalled
        plans = bool(tools) and (await self.models.help()).plans and not approach.one_step
        if plans or approach.strategies:
            tools.append(plan_spec(name, approach.strategies, plans, approach.with_fallbacks, approach.with_chances))
        schema = self.transcript.run.recipe.response_schema
        values = {"instructions": self._instructions(recalled), "schema": schema and as_text(schema)}
        frame = render("plan", plan_tool=name if plans else "", guidance=recalled.guidance, **values)
        frame = replace(frame, tools=tuple(tools), images=await self.load_images(recalled.images))
        messages, has_excerpts = await self._fitted(frame)
        tools += [self.router.spec(self.tools[self.reader])] if has_excerpts else []
        return replace(frame, messages=[*frame.messages, *messages], tools=tuple(tools), head=self.transcript.head)

    async def _fitted(self, frame: Prompt) -> tuple[list[Message], bool]:
        transcript, most = self.transcript, await self.models.prompt_tokens()
        messages = [message for message in transcript.messages if message.turn >= transcript.since]
        ids = [id for message in messages for id in message.memories]
        remembered = await in_thread(self.recall.still_remembered, ids) if ids else set[int]()
        run, rules = transcript.run, self.settings.policy.text
        view = View(transcript.entries, run.number, remembered, rules, self.reader, run.mask_key)
        room = int(most * (1 - SPARE_SHARE)) - frame.tokens
        shown = view.fitted(messages, room - self.recall.summary_tokens * (transcript.run.number > 1))
        transcript.move_on(shown[0].turn)
        if transcript.since > 1 and (notes := await in_thread(self.recall.summary, transcript.run, transcript.since)):
            shown[0] = shown[0].model_copy(update={"text": f"Notes on earlier turns:\n{notes}\n\n{shown[0].text}"})
        if (needed := replace(frame, messages=[*frame.messages, *shown]).tokens) > most:
            raise ModelMisconfigured(
                f"The prompt needs about {needed} tokens and the model's context has room for {most}. "
                "Shorten the request, offer fewer tools, or raise model_settings.context_tokens."
            )
        return shown, view.has_excerpts

    def _instructions(self, recalled: Recalled) -> list[str]:
        advice = [one.text for one in recalled.advice.values()]
        return list(filter(None, [*advice, self.settings.instructions, recalled.standing, recalled.planning_style]))

    def _not_on_offer(self, round: Round, approach: Approach, plan: Plan) -> list[str]:
        """A tool that was left off a shortlist may still be called, and the gate denies one that is forbidden."""
        named = self.router.tools if approach.tools is None else approach.tools
        allowed = {*named, self.reader, *self.router.searching}
        faults = [
            f'step "{step.alias or step.id}": unknown tool "{call.tool}".{did_you_mean(call.tool, self.router.visible)}'
            for step in round.steps
            for call in (step, step.fallback)
            if call and call.tool not in allowed
        ]
        if approach.one_step and len(round.steps) > 1:
            faults.append("make one call at a time, and read its result before the next.")
        if round.strategy and round.strategy not in approach.strategies:
            faults.append(f'the strategy "{round.strategy}" is not on offer.')
        elif round.strategy and plan.steps:
            faults.append("a strategy is chosen before any step. Go on without one.")
        return faults
