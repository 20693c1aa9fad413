"""Shows the model the transcript and its tools, and takes its reply as an answer or as the next round."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any, Protocol, TypeVar

from forethought.context import RunContext
from forethought.errors import ContextOverflow, ModelMisconfigured
from forethought.models.cascade import OnText
from forethought.models.prompt import Prompt, ToolSpec, render, tokens_in
from forethought.models.structured_output import with_note
from forethought.models.tool_calling import in_words
from forethought.models.transcript import Transcript
from forethought.models.view import READ_RESULT, View
from forethought.planning.compaction import Compactor
from forethought.planning.dead_ends import around_dead_ends
from forethought.planning.foreseen import foreseen_answer
from forethought.planning.result_reader import result_reader
from forethought.planning.rounds import Round, plan_name, plan_spec, read_round
from forethought.planning.slips import slips_in
from forethought.planning.tool_search import ToolSearch
from forethought.state.graph import AgentState
from forethought.state.ledger import ATTACHED
from forethought.state.plan import Plan, free_id
from forethought.state.recalled import READ_SKILL, Recalled
from forethought.state.references import as_text
from forethought.state.run import Run
from forethought.state.shapes import Schema
from forethought.state.transcript import Image, Message
from forethought.storage.steering import Typed, mark_as_read, steering_for
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean, excerpt

# The turns in view under `context: tight`, beside this one.
TIGHT_TURNS = 3
# For what a reply format and a note add to a prompt.
SPARE_SHARE = 0.05
MOST_OVERFLOWS = 6
UNCHANGED = "You have only read so far. Nothing has been sent, saved or changed."
FOR_A_SUBTASK = "That is about the larger task. Keep to its rules, and do only your own part."

T = TypeVar("T")


class _NoRoom(ModelMisconfigured):
    """Nothing more can give way."""


class ThreadMemory(Protocol):
    """What a prompt needs of memory. Its methods block."""

    def summary(self, run: Run, since: int) -> str: ...
    def still_remembered(self, ids: Iterable[int]) -> set[int]: ...


class TextRules(Protocol):
    def masked(self, text: str) -> str: ...
    def blocks(self, text: str) -> bool: ...


LoadImages = Callable[[Sequence[str]], Awaitable[tuple[Image, ...]]]


@dataclass(frozen=True)
class ReplyOptions:
    """What a strategy, a mode or a constraint asks of the planner. The default asks nothing."""

    # The only tools that may be called, if not all.
    tools: Collection[str] | None = None
    # The strategies that it may choose, and when each fits.
    strategies: Mapping[str, str] = field(default_factory=dict)
    one_step: bool = False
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


class Conversation:
    def __init__(
        self,
        context: RunContext,
        tool_search: ToolSearch,
        memory: ThreadMemory,
        rules: TextRules,
        load_images: LoadImages,
    ) -> None:
        self.context, self.settings, self.models, self.tools = context, context.settings, context.models, context.tools
        self.tool_search, self._memory, self._rules, self._load_images = tool_search, memory, rules, load_images
        self.transcript = Transcript(context.lease, context.run, context.entries)
        # The last typed message that has joined the transcript since the model's last reply.
        self._unread = 0
        # The tool that reads a part of a long result.
        self.reader = result_reader(free_id(READ_RESULT, context.tools), context, rules.masked)

    async def open(self, state: AgentState, notes: Sequence[str] = ()) -> None:
        """Bring the transcript to the state's head. `notes` ride on the request, if that is not in it yet."""
        transcript, recalled = self.transcript, state.recalled
        if not transcript.is_at(state.head):
            await in_thread(transcript.open, state.head)
        if self.settings.context == "tight":
            transcript.move_on(transcript.run.number - TIGHT_TURNS)
        if not transcript.has_begun:
            cut = partial(excerpt, size=await self.models.prompt_tokens() // 2)
            notes = list(filter(None, [recalled.tone, *notes]))
            context = render(
                "planning/turn", today=f"{date.today():%A, %Y-%m-%d}", recalled=recalled, notes=notes, cut=cut
            )
            memories = dict(zip(recalled.memory_ids, recalled.memories, strict=False))
            rows = self.context.entries.values()
            request = Message(
                role="user",
                text=self.context.recipe.request,
                context=context.messages[0].text,
                memories=memories,
                tools=recalled.shortlist or [],
                marks=recalled.marks,
                steps={row.key: f"The attachment {row.args['name']}" for row in rows if row.tool == ATTACHED},
            )
            transcript.add(request)

    async def unheard(self, state: AgentState) -> list[Typed]:
        """What a person has typed during the turn, and is not in the transcript. It holds for sub-tasks too."""
        run, transcript = self.context.run, self.transcript
        root = run.recipe.parent.root_id if run.recipe.parent else run.id
        if not (typed := await in_thread(steering_for, self.context.lease.database, root)):
            return []
        if not transcript.messages:
            await self.open(state)
        return typed[max(message.steering for message in transcript.turn) :]

    async def hear(self, state: AgentState) -> None:
        context = self.context
        for number, text, masked in await self.unheard(state):
            said = f"{text}\n{FOR_A_SUBTASK}" if context.recipe.parent else text
            self.transcript.add(Message(role="note", text=said, steering=number))
            context.journal.record("run.steered", message=text)
            context.recorder.note(steered=True, masked=list(dict.fromkeys([*context.run.masked, *masked])))
            self._unread = 0 if context.recipe.parent else number

    async def propose(
        self, state: AgentState, options: ReplyOptions, on_text: OnText = None, hint: str = ""
    ) -> Proposal:
        """The model's next reply. It joins the transcript only by `accept`, and a `hint` never does."""

        async def ask() -> tuple[Message, list[str]]:
            prompt = whole = await self._prompt(state, options)
            if leads := (await self.models.help()).leads:
                prompt = around_dead_ends(
                    prompt, self.transcript.entries, self.tools, not self.transcript.compaction.results_from
                )
            note = "\n".join(filter(None, [await self._reminder(prompt), hint]))
            reply = await self.models.converse(with_note(prompt, note) if note else prompt, on_text)
            return reply, list(slips_in(reply.calls, whole, self.context.entries, self.tools)) if leads else []

        reply, slips = await self._replied(ask)
        reply = reply.model_copy(update={"marks": sorted({*self.transcript.marks, *state.recalled.marks})})
        if reply.is_answer:
            return _answered(state.plan, reply)
        round = read_round(reply.calls, state.plan, self.tools, reply.marks)
        if faults := [*round.faults, *self._not_on_offer(round, options, state.plan), *dict.fromkeys(slips)]:
            round = Round(faults=faults)
        steps = [*state.plan.steps, *round.steps]
        plan = state.plan.model_copy(update={"steps": steps, "complete": round.complete, "foreseen": round.foreseen})
        return Proposal(plan, None, reply, round)

    def accept(self, proposal: Proposal, text: str = "") -> None:
        """Each call gets its message at once. That names the call's steps, so it is true whatever comes of them."""
        if reply := proposal.reply:
            self.transcript.add(reply)
            for call in reply.calls:
                steps = proposal.round.by_call.get(call.id, {})
                said = "" if steps else text or "It has not run."
                self.transcript.add(Message(role="tool", call_id=call.id, text=said, steps=steps))

    def as_foreseen(self, state: AgentState) -> Proposal | None:
        """The answer that came with the last round, if that stands. It has no secret that the model could not write."""
        is_data = self.context.recipe.response_schema is not None
        if (answer := foreseen_answer(state.plan, self.context.entries, is_data)) is None:
            return None
        reply = Message(role="assistant", text=self._rules.masked(answer), marks=self.transcript.marks)
        return _answered(state.plan, reply)

    async def aside(self, name: str, state: AgentState, reply: Schema, **values: Any) -> dict[str, Any]:
        """Asks the model about the conversation. The reply is no part of it."""
        values |= {"instructions": "\n".join(self._instructions(state.recalled))}
        images = await self._load_images(state.recalled.images)

        async def ask() -> dict[str, Any]:
            cut = partial(excerpt, size=await self.models.prompt_tokens() // 4)
            prompt = partial(render, f"planning/{name}", cut=cut, **values)
            messages, _ = await self._fitted(replace(prompt(conversation=[]), images=images))
            return await self.models.fill(replace(prompt(conversation=in_words(messages)), images=images), reply)

        return await self._replied(ask)

    async def specs(self, options: ReplyOptions) -> list[ToolSpec]:
        """The tools on offer, beside `plan`."""
        messages, entries = self.transcript.messages, self.transcript.entries
        shown = self.tool_search.shown(messages, entries, await self.models.help(), await self.models.prompt_tokens())
        names = shown if options.tools is None else [name for name in options.tools if name in self.tool_search.visible]
        names = [*names, *self._due(options)]
        return [replace(self.tool_search.spec(self.tools[name]), is_spent=name in options.spent) for name in names]

    async def _replied(self, ask: Callable[[], Awaitable[T]]) -> T:
        reply = await _until_it_fits(ask)
        if self._unread:
            await in_thread(mark_as_read, self.context.lease, self.context.run.id, self._unread)
            self._unread = 0
        return reply

    async def _reminder(self, prompt: Prompt) -> str:
        """A small model that has only meant to make a call goes on as if it had. This is on no stored message."""
        if not (await self.models.help()).reminder or len({tool.only_reads for tool in prompt.tools}) < 2:
            return ""
        rows = self.context.entries.values()
        has_only_read = any(row.status == "done" for row in rows) and not any(row.began_an_effect for row in rows)
        return UNCHANGED if has_only_read else ""

    def _plan_steps(self, options: ReplyOptions) -> list[str]:
        return [name for name in self.tool_search.plan_steps if options.tools is None or name in options.tools]

    def _due(self, options: ReplyOptions) -> list[str]:
        rows = self.context.entries.values() if options.tools is None or "shell" in options.tools else ()
        due = {is_due for is_due in {tool.is_due for tool in self.tools.values()} if is_due(rows)}
        return [name for name, tool in self.tools.items() if tool.is_due in due]

    async def _prompt(self, state: AgentState, options: ReplyOptions) -> Prompt:
        tools, name, recalled = await self.specs(options), plan_name(self.tools), state.recalled
        plans = bool(tools) and (await self.models.help()).plans and not options.one_step
        if plans or options.strategies:
            tools.append(plan_spec(name, options.strategies, plans, self._plan_steps(options), options.with_chances))
        schema = self.transcript.run.recipe.response_schema
        values: dict[str, Any] = {"instructions": self._instructions(recalled), "schema": schema and as_text(schema)}
        shown = (self.tools[tool.name] for tool in tools if tool.name in self.tools)
        values["servers"] = {tool.origin: tool.instructions for tool in shown if tool.instructions}
        is_offered = any(tool.name == READ_SKILL for tool in tools)
        values["skills"] = recalled.skill_lines(await self.models.prompt_tokens()) if is_offered else []
        frame = render("planning/plan", plan_tool=name if plans else "", guidance=recalled.guidance, **values)
        images = await self._load_images(recalled.images)
        frame = replace(frame, tools=tuple(tools), images=images, opens_turn=not state.plan.steps)
        messages, has_excerpts = await self._fitted(frame)
        tools += [self.tool_search.spec(self.reader)] if has_excerpts else []
        return replace(frame, messages=[*frame.messages, *messages], tools=tuple(tools), head=self.transcript.head)

    async def _fitted(self, frame: Prompt) -> tuple[list[Message], bool]:
        transcript, most = self.transcript, await self.models.prompt_tokens()
        ids = [id for message in transcript.in_view for id in message.memories]
        remembered = await in_thread(self._memory.still_remembered, ids) if ids else set[int]()
        blocks = self._rules.blocks if any(rule.action == "block" for rule in self.settings.policy.text) else None
        view = View(transcript.entries, transcript.run.number, remembered, self._rules.masked, blocks, self.reader.name)
        if any(row.images for entries in transcript.entries.values() for row in entries.values()):
            view.sees_images = await self.models.sees_images()
        has_left = transcript.since > max(transcript.compaction.turn, 1)
        notes = await in_thread(self._memory.summary, transcript.run, transcript.since) if has_left else ""
        room = int(most * (1 - SPARE_SHARE)) - frame.tokens - tokens_in(notes)
        shown = await Compactor(self.context, transcript, view, room).fitted(notes)
        if notes and not transcript.compaction.shown_from:
            shown[0] = shown[0].model_copy(update={"text": f"Notes on earlier turns:\n{notes}\n\n{shown[0].text}"})
        if (needed := replace(frame, messages=[*frame.messages, *shown]).tokens) > most:
            raise _NoRoom(
                f"The prompt needs about {needed} tokens and the model's context has room for {most}. "
                "Shorten the request, offer fewer tools, or raise model_settings.context_tokens."
            )
        return shown, view.has_excerpts

    def _instructions(self, recalled: Recalled) -> list[str]:
        advice = [one.text for one in recalled.advice.values()]
        return list(filter(None, [*advice, self.settings.instructions, recalled.standing, recalled.planning_style]))

    def _not_on_offer(self, round: Round, options: ReplyOptions, plan: Plan) -> list[str]:
        """A tool that was left off a shortlist may still be called, and the gate denies one that is forbidden."""
        named = self.tool_search.tools if options.tools is None else options.tools
        allowed = {*named, self.reader.name, *self.tool_search.searching, *self._due(options)}
        visible = self.tool_search.visible
        faults = [
            f'step "{step.alias or step.id}": unknown tool "{call.tool}".{did_you_mean(call.tool, visible)}'
            for step in round.steps
            for call in (step, step.fallback)
            if call and call.tool not in allowed
        ]
        if options.one_step and len(round.steps) > 1:
            faults.append("make one call at a time, and read its result before the next.")
        if round.strategy and round.strategy not in options.strategies:
            faults.append(f'the strategy "{round.strategy}" is not on offer.')
        elif round.strategy and plan.steps:
            faults.append("a strategy is chosen before any step. Go on without one.")
        return faults


def _answered(plan: Plan, reply: Message) -> Proposal:
    return Proposal(plan.model_copy(update={"foreseen": ""}), reply.text, reply)


async def _until_it_fits(ask: Callable[[], Awaitable[T]]) -> T:
    """After each refusal, the models give a smaller size for a prompt."""
    refusals: list[ContextOverflow] = []
    while len(refusals) < MOST_OVERFLOWS:
        try:
            return await ask()
        except ContextOverflow as refusal:
            refusals.append(refusal)
        except _NoRoom:
            if not refusals:
                raise
            break
    raise refusals[-1]
