"""Shows the model the transcript and its tools, and takes its reply as an answer or as the next round."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any, Protocol

from forethought.context import RunContext
from forethought.errors import ModelMisconfigured, ToolError
from forethought.models.cascade import OnText
from forethought.models.prompt import Prompt, ToolSpec, render
from forethought.models.structured_output import with_note
from forethought.models.tool_calling import in_words
from forethought.models.transcript import Transcript
from forethought.models.view import READ_RESULT, View
from forethought.planning.rounds import Round, plan_name, plan_spec, read_round
from forethought.planning.tool_search import ToolSearch
from forethought.state.graph import AgentState
from forethought.state.ledger import ATTACHED
from forethought.state.memories import SEARCH_MEMORY
from forethought.state.outcomes import Entries, outcome_text
from forethought.state.plan import Plan, free_id
from forethought.state.recalled import Recalled
from forethought.state.references import as_text
from forethought.state.run import Run
from forethought.state.shapes import object_of
from forethought.state.transcript import Image, Message
from forethought.storage.forgotten import forgotten_turns
from forethought.storage.ledger import read_entries
from forethought.storage.runs import Runs
from forethought.system.threads import in_thread
from forethought.text.display import did_you_mean, excerpt
from forethought.tools.base import StepContext, Tool

# The turns in view under `context: tight`, beside this one.
TIGHT_TURNS = 3
# For what a reply format and a note add to a prompt.
SPARE_SHARE = 0.05


class ThreadMemory(Protocol):
    """What a prompt needs of memory. Its methods block."""

    @property
    def summary_tokens(self) -> int: ...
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
        # The tool that reads a part of a long result.
        self.reader = _result_reader(free_id(READ_RESULT, context.tools), context, rules.masked)

    async def open(self, state: AgentState, notes: Sequence[str] = ()) -> None:
        """Bring the transcript to the state's head. `notes` ride on the request, if that is not in it yet."""
        transcript, recalled = self.transcript, state.recalled
        if not transcript.is_at(state.head):
            await in_thread(transcript.open, state.head)
        if self.settings.context == "tight":
            transcript.move_on(transcript.run.number - TIGHT_TURNS)
        if not transcript.turn:
            cut = partial(excerpt, size=await self.models.prompt_tokens() // 2)
            notes = list(filter(None, [recalled.tone, *notes]))
            context = render(
                "planning/turn", today=f"{date.today():%A, %Y-%m-%d}", recalled=recalled, notes=notes, cut=cut
            )
            seen = {id for one in transcript.messages if one.turn >= transcript.since for id in one.memories}
            memories = dict(zip(recalled.memory_ids, recalled.memories, strict=False))
            rows = self.context.entries.values()
            request = Message(
                role="user",
                text=self.context.recipe.request,
                context=context.messages[0].text,
                memories={id: line for id, line in memories.items() if id not in seen},
                tools=recalled.shortlist or [],
                marks=recalled.marks,
                steps={row.key: f"The attachment {row.args['name']}" for row in rows if row.tool == ATTACHED},
            )
            transcript.add(request)

    async def propose(
        self, state: AgentState, options: ReplyOptions, on_text: OnText = None, hint: str = ""
    ) -> Proposal:
        """The model's next reply. It joins the transcript only by `accept`, and a `hint` never does."""
        prompt = await self._prompt(state, options)
        reply = await self.models.converse(with_note(prompt, hint) if hint else prompt, on_text)
        reply = reply.model_copy(update={"marks": sorted({*self.transcript.marks, *state.recalled.marks})})
        if reply.is_answer:
            return Proposal(state.plan, reply.text, reply)
        round = read_round(reply.calls, state.plan, self.tools, reply.marks)
        if faults := [*round.faults, *self._not_on_offer(round, options, state.plan)]:
            round = Round(faults=faults)
        steps = [*state.plan.steps, *round.steps]
        plan = state.plan.model_copy(update={"steps": steps, "complete": round.complete})
        return Proposal(plan, None, reply, round)

    def accept(self, proposal: Proposal, text: str = "") -> None:
        """Each call gets its message at once. That names the call's steps, so it is true whatever comes of them."""
        if reply := proposal.reply:
            self.transcript.add(reply)
            for call in reply.calls:
                steps = proposal.round.by_call.get(call.id, {})
                said = "" if steps else text or "It has not run."
                self.transcript.add(Message(role="tool", call_id=call.id, text=said, steps=steps))

    async def aside(self, name: str, state: AgentState, **values: Any) -> Prompt:
        """A prompt about the conversation, whose reply is no part of it."""
        values |= {"instructions": "\n".join(self._instructions(state.recalled))}
        values |= {"cut": partial(excerpt, size=await self.models.prompt_tokens() // 4)}
        images = await self._load_images(state.recalled.images)
        frame = replace(render(f"planning/{name}", conversation=[], **values), images=images)
        messages, _ = await self._fitted(frame)
        return replace(render(f"planning/{name}", conversation=in_words(messages), **values), images=images)

    async def specs(self, options: ReplyOptions) -> list[ToolSpec]:
        """The tools on offer, beside `plan`."""
        messages, entries = self.transcript.messages, self.transcript.entries
        shown = self.tool_search.shown(messages, entries, await self.models.help(), await self.models.prompt_tokens())
        names = shown if options.tools is None else [name for name in options.tools if name in self.tool_search.visible]
        return [replace(self.tool_search.spec(self.tools[name]), is_spent=name in options.spent) for name in names]

    async def _prompt(self, state: AgentState, options: ReplyOptions) -> Prompt:
        tools, name, recalled = await self.specs(options), plan_name(self.tools), state.recalled
        plans = bool(tools) and (await self.models.help()).plans and not options.one_step
        if plans or options.strategies:
            tools.append(plan_spec(name, options.strategies, plans, options.with_fallbacks, options.with_chances))
        schema = self.transcript.run.recipe.response_schema
        values: dict[str, Any] = {"instructions": self._instructions(recalled), "schema": schema and as_text(schema)}
        shown = (self.tools[tool.name] for tool in tools if tool.name in self.tools)
        values["servers"] = {tool.origin: tool.instructions for tool in shown if tool.instructions}
        frame = render("planning/plan", plan_tool=name if plans else "", guidance=recalled.guidance, **values)
        frame = replace(frame, tools=tuple(tools), images=await self._load_images(recalled.images))
        messages, has_excerpts = await self._fitted(frame)
        tools += [self.tool_search.spec(self.reader)] if has_excerpts else []
        return replace(frame, messages=[*frame.messages, *messages], tools=tuple(tools), head=self.transcript.head)

    async def _fitted(self, frame: Prompt) -> tuple[list[Message], bool]:
        transcript, most = self.transcript, await self.models.prompt_tokens()
        messages = [message for message in transcript.messages if message.turn >= transcript.since]
        ids = [id for message in messages for id in message.memories]
        remembered = await in_thread(self._memory.still_remembered, ids) if ids else set[int]()
        blocks = self._rules.blocks if any(rule.action == "block" for rule in self.settings.policy.text) else None
        view = View(transcript.entries, transcript.run.number, remembered, self._rules.masked, blocks, self.reader.name)
        if any(row.images for entries in transcript.entries.values() for row in entries.values()):
            view.sees_images = await self.models.sees_images()
        room = int(most * (1 - SPARE_SHARE)) - frame.tokens
        shown = view.fitted(messages, room - self._memory.summary_tokens * (transcript.run.number > 1))
        transcript.move_on(shown[0].turn)
        if transcript.since > 1 and (notes := await in_thread(self._memory.summary, transcript.run, transcript.since)):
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

    def _not_on_offer(self, round: Round, options: ReplyOptions, plan: Plan) -> list[str]:
        """A tool that was left off a shortlist may still be called, and the gate denies one that is forbidden."""
        named = self.tool_search.tools if options.tools is None else options.tools
        allowed = {*named, self.reader.name, *self.tool_search.searching}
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


def _result_reader(name: str, context: RunContext, mask: Callable[[str], str]) -> Tool:
    database, runs, run = context.lease.database, Runs(context.lease.database, context.lease.user), context.run

    def entries_of(turn: int) -> Entries:
        found = [one for one in runs.of_thread(run.thread_id, 1, turn + 1) if one.number == turn]
        found = [one for one in found if one.id not in run.abandoned]
        is_shown = found and (turn == run.number or not forgotten_turns(database, [found[0].id]))
        return read_entries(database, found[0].id) if is_shown else {}

    async def read(arguments: dict[str, Any], step_context: StepContext) -> str:
        turn, _, step = arguments["result"].partition("/")
        entries = await in_thread(entries_of, int(turn)) if turn.isdecimal() and len(turn) < 9 else {}
        if step not in entries:
            raise ToolError(f'There is no result "{arguments["result"]}". Copy its name from the excerpt.')
        if entries[step].tool == SEARCH_MEMORY:
            raise ToolError("What it found may have been forgotten since. Search again.")
        text, start, end = mask(outcome_text(step, entries)), int(arguments["start"]), int(arguments["end"])
        if not 0 <= start < min(end, len(text)):
            raise ToolError(f"{start} to {end} is no part of it. It has {len(text)} characters, counted from 0.")
        return text[start:end]

    takes = object_of({"result": {"type": "string"}, "start": {"type": "integer"}, "end": {"type": "integer"}})
    description = "Read any range of characters of a result that was shown as an excerpt."
    return Tool(name, description, takes, read, "read", builtin=True, is_hidden=True)
