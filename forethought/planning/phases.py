"""A large goal as phases, each a sub-task that is planned when its turn comes, and the questions that code asks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from forethought.errors import UnreadableReply
from forethought.events.journal import Journal
from forethought.planning.conversation import Conversation, Proposal, ReplyOptions
from forethought.state.graph import AgentState
from forethought.state.ledger import INSIDE, Entry, done_outcome, marks_with
from forethought.state.outcomes import spell_call
from forethought.state.plan import RESERVED_IDS, Mark, Plan, Step, free_id
from forethought.state.recipe import PHASE
from forethought.state.references import Reference, escaped, join
from forethought.state.shapes import TEXT, Schema, object_of
from forethought.text.display import cut_line, excerpt
from forethought.tools.base import Tool
from forethought.tools.builtin import builtin_tool

MOST_PHASES = 8
MOST_EFFECTS_TOLD = 20
OUTLINE_TRIES = 2

ASK = "ask-person"


class OutlinedPhase(BaseModel):
    title: str = Field(min_length=1)
    task: str = Field(min_length=1)
    done_when: str
    needs: list[str] = []
    by_person: bool = False
    # None for all of them.
    tools: list[str] | None = None


_OUTLINE = TypeAdapter(list[OutlinedPhase])


@dataclass(frozen=True)
class PhasePlanner:
    conversation: Conversation
    entries: Mapping[str, Entry]
    journal: Journal
    # Whether each phase is given tools of its own.
    orchestrates: bool

    async def propose(self, state: AgentState) -> Proposal:
        """The outline. After a failure, a new one for what is left, and after the next, a question."""
        plan, entries = state.plan, self.entries
        latest = [entries[step.id] for step in plan.latest_steps if step.id in entries]
        if any(entry.status == "denied" for entry in entries.values() if entry.is_own and entry.round == plan.round):
            return Proposal(plan, goal_report(plan, entries))
        failed = [entry for entry in latest if entry.status == "failed"]
        if not failed and any(step.phase for step in plan.latest_steps) and not (state.problems or self._is_steered):
            return Proposal(plan, goal_report(plan, entries))
        if failed and state.failed_replans:
            self.journal.record("run.escalated", to="a person", because=[entry.key for entry in failed])
            return Proposal(with_question(plan, _question(plan, failed), entries))
        if failed:
            self.journal.record("run.escalated", to="the goal", because=[entry.key for entry in failed])
        steps = _as_steps(await self._outline(state), plan, entries, self.conversation.transcript.marks)
        plan = plan.model_copy(update={"steps": [*plan.steps, *steps]})
        return Proposal(plan, None if steps else goal_report(plan, entries))

    @property
    def _is_steered(self) -> bool:
        return bool(self.conversation.transcript.messages[-1].steering)

    async def _outline(self, state: AgentState) -> list[OutlinedPhase]:
        conversation, plan, faults = self.conversation, state.plan, list[str]()
        tools = {tool.name: cut_line(tool.description, 100) for tool in await conversation.specs(ReplyOptions())}
        # Once a person has had their say, it may be that nothing is left to do.
        may_end = any(step.tool == ASK and not step.phase for step in plan.latest_steps)
        may_end |= self._is_steered and bool(plan.steps)
        values = {"tools": tools, "orchestrates": self.orchestrates, "progress": _progress(plan, self.entries)}
        for _ in range(OUTLINE_TRIES):
            schema = self._schema(may_end, list(tools))
            reply = await conversation.aside("outline", state, schema, problems=faults, **values)
            try:
                outline = _OUTLINE.validate_python(reply["phases"])
            except ValidationError as error:
                faults = [f"phases.{'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors()[:5]]
                continue
            if not (faults := self._faults(outline, plan, may_end)):
                return [one if self.orchestrates else one.model_copy(update={"tools": None}) for one in outline]
        raise UnreadableReply(f"The model's outline cannot be read: {' '.join(faults)}")

    def _schema(self, may_end: bool, tools: list[str]) -> Schema:
        fields = {"title": TEXT, "task": TEXT, "done_when": TEXT, "needs": {"type": "array", "items": TEXT}}
        if self.orchestrates and tools:
            fields["tools"] = {"type": "array", "items": {"type": "string", "enum": tools}}
        phase = object_of(fields | {"by_person": {"type": "boolean"}}, list(fields))
        phases = {"type": "array", "items": phase, "minItems": 0 if may_end else 1, "maxItems": MOST_PHASES}
        return object_of({"phases": phases})

    def _faults(self, outline: list[OutlinedPhase], plan: Plan, may_end: bool) -> list[str]:
        if len(outline) > MOST_PHASES or not (outline or may_end):
            return [f"it should have 1 to {MOST_PHASES} phases."]
        faults, known = [], {step.phase for step in plan.steps if done_outcome(self.entries, step.id)}
        for phase in outline:
            unknown = [title for title in phase.needs if title not in known]
            faults += [f'"{phase.title}" needs "{title}", which is no earlier phase.' for title in unknown]
            faults += [
                f'"{name}" is no tool.' for name in phase.tools or [] if name not in self.conversation.tool_search.tools
            ]
            known.add(phase.title)
        return faults


def _as_steps(outline: list[OutlinedPhase], plan: Plan, entries: Mapping[str, Entry], marks: list[Mark]) -> list[Step]:
    finished = [step for step in plan.steps if done_outcome(entries, step.id)]
    taken, done_tasks = {*RESERVED_IDS, *(step.id for step in plan.steps)}, [s.args["task"] for s in finished]
    own, effects = {"round": plan.round + 1, "marks": marks, "on_error": "replan"}, _effects_so_far(plan, entries)
    steps: list[Step] = []
    follows: dict[str, list[Step]] = {}
    for phase in outline:
        if join([phase.task]) in done_tasks:
            continue
        needed = [step for step in steps if step.phase in phase.needs]
        earlier = list({one.id: one for step in needed for one in [*follows[step.id], step]}.values())
        taken.add(name := free_id(phase.title.lower(), taken))
        follows[name] = earlier
        call, after = _call(phase, [*finished, *earlier], effects), [step.id for step in needed]
        steps.append(Step.model_validate({"id": name, "phase": phase.title, "after": after, **call, **own}))
    return steps


def _call(phase: OutlinedPhase, earlier: list[Step], effects: str) -> dict[str, Any]:
    if phase.by_person:
        return {"tool": ASK, "args": {"task": join([phase.task])}}
    args = escaped(phase.model_dump(include={"task", "done_when", "tools"}, exclude_none=True))
    summaries: dict[str, str] = {}
    for step in earlier:
        title = step.phase or "The user's word"
        summaries[step.id if title in summaries else title] = str(Reference(step.id, ("answer",)))
    summaries |= {"Part of a phase that failed": join([effects])} if effects else {}
    return {"tool": PHASE, "args": args | {"earlier": summaries}}


def _effects_so_far(plan: Plan, entries: Mapping[str, Entry]) -> str:
    """What failed phases did before they failed. The gate would ask before any of it was done again."""
    failed = {step.id for step in plan.steps if not done_outcome(entries, step.id)}
    rows = [row for key, row in entries.items() if INSIDE in key and row.step_id in failed and row.status == "done"]
    return "; ".join(spell_call(row.tool, row.args, 60) for row in rows[-MOST_EFFECTS_TOLD:])


def _progress(plan: Plan, entries: Mapping[str, Entry]) -> list[tuple[str, str]]:
    """Each phase that has been tried, and what came of it."""
    lines = []
    for step in plan.steps:
        if (entry := entries.get(step.id)) and entry.status == "done":
            lines.append((f'"{step.phase}" is done' if step.phase else "The user said", entry.result["answer"]))
        elif entry and entry.status == "failed":
            lines.append((f'"{step.phase}" FAILED', f"{entry.args['task']} {entry.error}"))
    effects = _effects_so_far(plan, entries)
    return [*lines, *([("Done before the failure", effects)] if effects else [])]


def _question(plan: Plan, failed: list[Entry]) -> str:
    titles = {step.id: step.phase for step in plan.steps}
    causes = " ".join(f'"{titles[entry.key]}": {cut_line(entry.error or "", 400)}' for entry in failed)
    return f"I have rethought the goal, and a phase has failed again. {causes} How should I go on? Reject this to stop."


def goal_report(plan: Plan, entries: Mapping[str, Entry]) -> str:
    """The phases' own answers. Each has been checked, and a model that retold them could only add faults."""
    tried = [step for step in plan.steps if step.phase]
    last = max((step.round for step in tried), default=0)
    parts = []
    for step in tried:
        if entry := done_outcome(entries, step.id):
            parts.append((step.phase, entry.result["answer"]))
        elif step.round == last:
            parts.append((step.phase, f"Not done. {excerpt(entries[step.id].error or '', 400)}".strip()))
    if len(parts) == 1 and len(tried) == 1:
        return str(parts[0][1])
    return "\n\n".join(f"{title}: {text}" for title, text in parts)


def is_cut_short(plan: Plan, entries: Mapping[str, Entry]) -> bool:
    """Whether the latest outline has a phase that is not done."""
    phases = [step for step in plan.steps if step.phase]
    return any(not done_outcome(entries, step.id) for step in phases if step.round == phases[-1].round)


def asking_tool() -> Tool:
    """A run has it even with no built-in tools."""
    return replace(builtin_tool("person_task"), name=ASK, is_hidden=True)


def with_question(plan: Plan, question: str, entries: Mapping[str, Entry]) -> Plan:
    name = free_id("question", {step.id for step in plan.steps})
    own = {"round": plan.round + 1, "marks": marks_with([], entries), "on_error": "replan"}
    step = Step.model_validate({"id": name, "tool": ASK, "args": {"task": join([question])}, **own})
    return plan.model_copy(update={"steps": [*plan.steps, step]})


def with_retries(plan: Plan, tools: Mapping[str, Tool]) -> Plan:
    """In a phase, what is safe to repeat is tried once more before any replanning."""
    safe = {name for name, tool in tools.items() if tool.effect == "read" or tool.idempotent}
    safe -= {name for name in safe if tools[name].builtin and tools[name].source != "outside"}
    steps = [
        step.model_copy(update={"retries": 1}) if step.round == plan.round and step.tool in safe else step
        for step in plan.steps
    ]
    return plan.model_copy(update={"steps": steps})
