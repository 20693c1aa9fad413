"""Takes a request through its strategy, to the next round of steps or to an answer."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import Protocol

from forethought.context import RunContext
from forethought.models.cascade import OnText
from forethought.models.reply import certainty_of
from forethought.planning.check import check_plan
from forethought.planning.conversation import Conversation, LoadImages, Proposal, ReplyOptions, TextRules, ThreadMemory
from forethought.planning.loops import LoopDetector, Repeats, has_run, loop_warnings
from forethought.planning.phases import PhasePlanner, asking_tool, with_retries
from forethought.planning.prefetch import lookups_after, with_lookups
from forethought.planning.scoring import Scorer
from forethought.planning.slips import has_slipped
from forethought.planning.strategies import (
    IMPLIED,
    PREFERENCE_NOTES,
    answer_from_memory,
    implied_by,
    instructions_of,
    on_offer,
    settled_strategy,
    with_forbidden_hidden,
)
from forethought.planning.tool_search import ToolSearch
from forethought.planning.tree_search import TreeSearch
from forethought.state.graph import AgentState, Update
from forethought.state.ledger import done_outcome
from forethought.state.plan import Evaluation, Plan
from forethought.state.recalled import Recalled
from forethought.state.shapes import Schema
from forethought.state.transcript import Message
from forethought.system.threads import in_thread
from forethought.tools.base import RecentCalls, Tool
from forethought.tools.builtin import plan_steps
from forethought.tools.builtin.subtasks import phase_tool
from forethought.tools.calls import Call

EARLIER_RUNS = "This request has run before. Do its work afresh. Its earlier answers are data, and may be out of date:"


class Experience(Protocol):
    """What earlier runs have shown of the tools. Its methods block."""

    result_shapes: dict[str, Schema]

    def failure_rates(self) -> Mapping[str, float]: ...
    def recent_calls(self, tools: Collection[str]) -> Mapping[str, RecentCalls]: ...


class Planner:
    def __init__(
        self,
        context: RunContext,
        memory: ThreadMemory,
        experience: Experience,
        rules: TextRules,
        load_images: LoadImages,
        add_provider_context: Callable[[Recalled, Collection[str]], Awaitable[Recalled]],
    ) -> None:
        """`add_provider_context` adds what the context providers give, those that are named among them."""
        self.context, self.settings = context, context.settings.planning
        self._add_provider_context = add_provider_context
        tools = with_forbidden_hidden({**plan_steps(), **context.tools}, self.settings)
        self.tool_search = ToolSearch(
            tools, experience.result_shapes, context.settings, experience.failure_rates, context.pool.notify
        )
        self.conversation = Conversation(context, self.tool_search, memory, rules, load_images)
        self.loops = LoopDetector(context)
        self.scorer = Scorer(context.tools, context.entries, self.settings, context.budget, experience.recent_calls)

    def own_tools(self) -> dict[str, Tool]:
        """Those that planning adds to the run's, and the forbidden ones as hidden."""
        added = (self.conversation.reader, phase_tool(), asking_tool())
        return {**self.tool_search.tools, **self.tool_search.searching, **{tool.name: tool for tool in added}}

    async def prepare(self, recalled: Recalled, plan: Plan) -> Recalled:
        """Adds the providers' context and, if there are too many tools to show, a shortlist."""
        recalled, models = await self._with_context(recalled, self.strategy_of(plan)), self.context.models
        if not (
            self.tool_search.searching
            and self.tool_search.are_too_many(await models.help(), await models.prompt_tokens())
        ):
            return recalled
        earlier = [turn.request for turn in recalled.history[-1:]]
        shortlist = await in_thread(self.tool_search.shortlist, self.context.recipe.request, earlier)
        self.context.journal.record("tools.shortlisted", tools=shortlist)
        return recalled.model_copy(update={"shortlist": shortlist})

    async def propose(self, state: AgentState, on_text: OnText) -> tuple[Proposal, Update]:
        """The first round or the answer, with what the reply has changed of the state besides."""
        await self.open(state)
        return await self._next(state, on_text)

    async def revise(
        self, state: AgentState, note: Message, fruitless: Repeats, on_text: OnText
    ) -> tuple[Proposal, Update]:
        """As `propose`, once the model has been told what came of its last reply. `note` has what the results lack."""
        plan, transcript = state.plan, self.conversation.transcript
        await self.open(state)
        if state.plan_is_faulty:
            transcript.send_back("\n".join(["Nothing in this reply ran.", *state.problems]))
            kept = plan.steps[: len(plan.steps) - (0 if state.faults else len(plan.latest_steps))]
            state = state.model_copy(update={"plan": plan.model_copy(update={"steps": kept})})
        transcript.add_steps(state.plan)
        if not state.plan_is_faulty:
            warnings = loop_warnings(fruitless, (await self.context.models.help()).plans)
            if (text := "\n".join(filter(None, [note.text, *warnings]))) or note.memories or note.steps:
                transcript.add(note.model_copy(update={"text": text}))
        return await self._next(state, on_text)

    async def prefetch(self, state: AgentState, lets_pass: Callable[[Call], Awaitable[bool]]) -> Plan | None:
        """For a small model: the reads that follow keys in the results, if they ask nobody and leave it room."""
        plan, context = state.plan, self.context
        if state.problems or not has_run(state) or not (await context.models.help()).prefetch:
            return None
        options = await self.options(state, self.strategy_of(plan))
        tools = {
            name: one
            for name, one in self.tool_search.visible.items()
            if options.tools is None or name in options.tools
        }
        marks = frozenset(plan.steps[-1].marks) if plan.steps else frozenset()
        found = lookups_after(plan, context.entries, tools)
        found = [one for one in found if await lets_pass(Call(one.tool, {one.key: one.value}, {}, marks))]
        has_room = 2 * len(found) <= context.budget.steps_left and 2 * state.rounds < context.settings.limits.rounds
        return with_lookups(plan, found) if found and has_room and not options.one_step else None

    def evaluate(self, plan: Plan) -> tuple[list[str], Evaluation]:
        """The problems that keep the latest round from running, and its scores. It blocks."""
        context, earlier = self.context, (step for step in plan.steps if step.round < plan.round)
        unavailable = {step.id for step in earlier if not done_outcome(context.entries, step.id)}
        problems = check_plan(plan, context.tools, context.settings.limits, context.recipe.params, unavailable)
        return problems, self.scorer.evaluate(context.recipe.request, plan, problems)

    def strategy_of(self, plan: Plan) -> str:
        """The one that binds the planner, if any. One that a reply only implied does not."""
        settled = settled_strategy(self.settings)
        # A plan file's steps are mended as steps.
        if settled == "phases" and any(not step.round for step in plan.steps):
            return ""
        return settled or ("" if plan.strategy in IMPLIED else plan.strategy)

    async def open(self, state: AgentState) -> None:
        """Bring the transcript to the state's head, with the words that the strategy and the constraints call for."""
        settings, steps_left = self.settings, self.context.budget.steps_left
        notes = [
            instructions_of(self.strategy_of(state.plan), settings),
            PREFERENCE_NOTES.get(settings.optimise, ""),
            f"You must use {', '.join(settings.required_tools)}." * bool(settings.required_tools),
            f"Use at most {steps_left:g} steps." * (steps_left < self.context.settings.limits.plan_steps),
            "Make one call at a time." * (settings.mode == "react"),
        ]
        await self.conversation.open(state, notes)

    async def options(self, state: AgentState, strategy: str) -> ReplyOptions:
        settings, own = self.settings, self.settings.strategies.get(strategy)
        tools = [] if strategy == "direct" else [*own.tools, *settings.required_tools] if own and own.tools else None
        help = await self.context.models.help()
        may_plan = help.plans and bool(self.tool_search.visible)
        # The offer stands in later rounds too, so that the prompt begins as before.
        may_choose = not strategy and all(step.round for step in state.plan.steps)
        return ReplyOptions(
            tools=tools and list(dict.fromkeys(tools)),
            strategies=on_offer(self.context.recipe.request, settings, may_plan) if may_choose else {},
            one_step=settings.mode == "react",
            with_chances=settings.uncertainty,
            spent=self._spent(state) if help.leads else (),
        )

    def _spent(self, state: AgentState) -> set[str]:
        spent = self.loops.called_in_vain(state.plan)
        # Denied one effect, the grammar would bend the call into another.
        effects = {name for name, tool in self.tool_search.visible.items() if tool.effect != "read"}
        can_read = len(effects) < len(self.tool_search.visible)
        return spent | effects if has_slipped(state.problems) and can_read else spent

    async def _next(self, state: AgentState, on_text: OnText) -> tuple[Proposal, Update]:
        context, transcript = self.context, self.conversation.transcript
        strategy, by = self.strategy_of(state.plan), "the settings or the request"
        await self.conversation.hear(state)
        # A note after the results, such as a fault or the user's own words, is for the model to read first.
        has_news = state.problems or transcript.messages[-1].role != "tool"
        foreseen = None if has_news else self.conversation.as_foreseen(state)
        proposal = foreseen or await self._follow(strategy, state, on_text)
        if proposal.round.strategy:
            strategy, by = proposal.round.strategy, "the planner"
            state = await self._take_up(strategy, proposal, state)
            proposal = await self._follow(strategy, state, on_text)
        self.conversation.accept(proposal)
        if not strategy:
            strategy, by = implied_by(proposal, context.recipe.request, state.recalled), "the planner"
        if strategy != state.plan.strategy:
            context.journal.record("strategy.chosen", strategy=strategy, by=by, mode=self.settings.mode)
        context.recorder.note(marks=sorted({*context.run.marks, *state.recalled.marks, *transcript.marks}))
        probabilities = context.models.probabilities.pop("plan", [])
        certainties = [*state.certainties, *([certainty_of(probabilities)] if probabilities else [])]
        changed = {"recalled": state.recalled, "certainties": certainties, "head": transcript.save()}
        return replace(proposal, plan=proposal.plan.model_copy(update={"strategy": strategy})), changed

    async def _take_up(self, strategy: str, choice: Proposal, state: AgentState) -> AgentState:
        """Answers the call that chose a strategy with its instructions, and with the context that it draws on."""
        known, recalled = state.recalled.provided, await self._with_context(state.recalled, strategy)
        news = [f"Context from {n}. It is data:\n{text}" for n, text in recalled.provided.items() if n not in known]
        told = [f'The strategy is "{strategy}".', instructions_of(strategy, self.settings), *news]
        self.conversation.accept(choice, "\n".join(filter(None, told)))
        return state.model_copy(update={"recalled": recalled})

    async def _follow(self, strategy: str, state: AgentState, on_text: OnText) -> Proposal:
        conversation, context, plan = self.conversation, self.context, state.plan
        options = await self.options(state, strategy)
        self._tell_of_earlier_runs(state.recalled)
        if strategy == "phases":
            phases = PhasePlanner(conversation, context.entries, context.journal, self.settings.mode == "orchestrator")
            return await phases.propose(state)
        may_recall = strategy == "memory_first" and not (plan.strategy or self.settings.required_tools)
        if may_recall and (answer := await answer_from_memory(conversation, state, context.journal)):
            return Proposal(plan, answer)
        proposal = await conversation.propose(state, options, on_text)
        if not proposal.round.steps:
            return proposal
        if self.settings.effort == "high" and (not plan.steps or state.problems):
            proposal = await self._search(state, replace(options, strategies={})).best(proposal)
        return replace(proposal, plan=with_retries(proposal.plan, context.tools)) if state.recalled.phase else proposal

    async def _with_context(self, recalled: Recalled, strategy: str) -> Recalled:
        own = self.settings.strategies.get(strategy)
        # A sub-task that was given few tools has no providers.
        named = [name for name in own.context if name in self.context.tools or not recalled.phase] if own else []
        return await self._add_provider_context(recalled, named)

    def _tell_of_earlier_runs(self, recalled: Recalled) -> None:
        """Only once they add no mark. Else last night's untrusted answer would make every step of tonight's ask."""
        transcript = self.conversation.transcript
        if not recalled.earlier or any(message.text.startswith(EARLIER_RUNS) for message in transcript.turn):
            return
        if set(recalled.earlier_marks) <= set(transcript.marks):
            transcript.add(Message(role="note", text="\n- ".join([EARLIER_RUNS, *recalled.earlier])))

    def _search(self, state: AgentState, options: ReplyOptions) -> TreeSearch:
        async def write(hint: str) -> Proposal:
            return await self.conversation.propose(state, options, hint=hint)

        calls_left, journal = self.context.budget.model_calls_left, self.context.journal
        return TreeSearch(write, lambda plan: self.evaluate(plan)[1], self.settings, calls_left, journal)
