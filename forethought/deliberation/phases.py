"""A large goal as phases. Each is a sub-task, which is planned when its turn comes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from forethought.deliberation.questions import ASK, with_question
from forethought.deliberation.situation import Situation
from forethought.errors import UnreadableReply
from forethought.events.journal import Journal
from forethought.memory.text import one_line
from forethought.planning.excerpts import excerpt, spell_call
from forethought.planning.ordering import is_in_turn
from forethought.planning.planner import Planner, Proposal
from forethought.planning.round import free_id
from forethought.planning.wording import rules_in, speaks_of_a_person
from forethought.recipes.tools import PHASE
from forethought.state.ledger import INSIDE, Entry, done_outcome, marks_with
from forethought.state.plan import Plan, Step
from forethought.state.references import Reference, join, map_texts
from forethought.state.shapes import Schema, object_of

MOST_PHASES = 8
TITLE_CHARACTERS = 60
MOST_EFFECTS_TOLD = 20
MOST_RULES, RULE_CHARACTERS = 8, 200
_TEXT: Schema = {"type": "string"}


@dataclass(frozen=True)
class Outlined:
    title: str
    task: str
    done_when: str
    needs: list[str]
    is_a_persons: bool
    # None for all of them.
    tools: list[str] | None


@dataclass(frozen=True)
class Phaser:
    planner: Planner
    journal: Journal
    # Whether each phase is given tools of its own.
    orchestrates: bool

    async def propose(self, situation: Situation, has_rethought: bool) -> Proposal:
        """The outline. After a failure, a new one for what is left, and after the next, a question."""
        plan, entries = situation.plan, self.planner.entries
        latest = [entries[step.id] for step in plan.latest_steps if step.id in entries]
        if any(entry.status == "denied" for entry in entries.values() if entry.is_own and entry.round == plan.round):
            return Proposal(plan.model_copy(update={"open": False}), goal_report(plan, entries), "")
        failed = [entry for entry in latest if entry.status == "failed"]
        if failed and has_rethought:
            self.journal.record("run.escalated", to="a person", because=[entry.key for entry in failed])
            return Proposal(with_question(plan, _question(plan, failed), entries), None, "")
        if failed:
            self.journal.record("run.escalated", to="the goal", because=[entry.key for entry in failed])
        outline = await self._outline(situation)
        steps = _as_steps(outline, situation, entries)
        closed = plan.model_copy(update={"steps": [*plan.steps, *steps], "open": False})
        if steps:
            return Proposal(closed, None, "")
        return Proposal(closed, goal_report(plan, entries), "")

    async def _outline(self, situation: Situation) -> list[Outlined]:
        planner, plan = self.planner, situation.plan
        values = {
            "tools": {name: one_line(tool.description, 100) for name, tool in planner.tools.items()},
            "orchestrates": self.orchestrates,
            "progress": _progress(plan, planner.entries),
            "problems": [problem for problem in situation.problems if " did not succeed: " not in problem],
            "notes": planner.approach.notes,
        }
        prompt = await planner.prompt("outline", situation.request, situation.recalled, Plan(), **values)
        # Once a person has had their say, it may be that nothing is left to do.
        may_end = any(step.tool == ASK and not step.phase for step in plan.latest_steps)
        reply = await planner.models.fill(prompt, self._schema(may_end, situation.request))
        written = reply["phases"] if isinstance(reply["phases"], list) else []
        outline = [self._read(one) for one in written if isinstance(one, dict) and str(one.get("task") or "").strip()]
        if len(outline) > MOST_PHASES or not (outline or may_end):
            raise UnreadableReply(f"The model's outline cannot be read: it should have 1 to {MOST_PHASES} phases.")
        return outline

    def _schema(self, may_end: bool, goal: str) -> Schema:
        fields = {"title": _TEXT, "task": _TEXT, "done_when": _TEXT, "needs": {"type": "array", "items": _TEXT}}
        if self.orchestrates and self.planner.tools:
            names = {"type": "string", "enum": list(self.planner.tools)}
            fields["tools"] = {"type": "array", "items": names, "maxItems": 12}
        # A small model hands a person whatever it can.
        optional: Schema = {"by_person": {"type": "boolean"}} if speaks_of_a_person(goal) else {}
        phase = object_of(fields | optional, list(fields))
        phases = {"type": "array", "items": phase, "minItems": 0 if may_end else 1, "maxItems": MOST_PHASES}
        return object_of({"phases": phases})

    def _read(self, written: dict[str, Any]) -> Outlined:
        def listed(name: str) -> list[str]:
            return list(map(str, written[name])) if isinstance(written.get(name), list) else []

        task = str(written["task"]).strip()
        tools = [name for name in dict.fromkeys(listed("tools")) if name in self.planner.tools]
        return Outlined(
            title=" ".join(str(written.get("title") or task).split())[:TITLE_CHARACTERS],
            task=task,
            done_when=str(written.get("done_when") or task),
            needs=listed("needs"),
            is_a_persons=written.get("by_person") is True,
            tools=tools if self.orchestrates and "tools" in written else None,
        )


def _as_steps(outline: list[Outlined], situation: Situation, entries: Mapping[str, Entry]) -> list[Step]:
    plan = situation.plan
    finished = [step for step in plan.steps if done_outcome(entries, step.id)]
    taken, done_tasks = {"item", "params", *(step.id for step in plan.steps)}, [s.args["task"] for s in finished]
    own = {"round": plan.round + 1, "marks": marks_with(situation.recalled.marks, entries), "on_error": "replan"}
    # A small model often names no needs at all. Where the request speaks of an order, that order then holds.
    is_chain = is_in_turn(situation.request) and not any(phase.needs for phase in outline)
    effects, rules = _effects_so_far(plan, entries), rules_in(situation.request)
    steps: list[Step] = []
    follows: dict[str, list[Step]] = {}
    for phase in outline:
        if join([phase.task]) in done_tasks:
            continue
        needed = steps[-1:] if is_chain else _needed(phase, steps, finished)
        earlier = list({one.id: one for step in needed for one in [*follows[step.id], step]}.values())
        taken.add(name := free_id(phase.title.lower(), taken))
        follows[name] = earlier
        call = _call(phase, [*finished, *earlier], effects, rules)
        after = [step.id for step in needed]
        steps.append(Step.model_validate({"id": name, "phase": phase.title, "after": after, **call, **own}))
    return steps


def _needed(phase: Outlined, before: list[Step], finished: list[Step]) -> list[Step]:
    """A need that names no phase stands for all that come before, since waiting is the safer mistake."""
    titles = {name.casefold().strip() for name in phase.needs}
    known = {str(step.phase).casefold() for step in [*finished, *before]}
    return [step for step in before if str(step.phase).casefold() in titles or not titles <= known]


def _call(phase: Outlined, earlier: list[Step], effects: str, goal_rules: list[str]) -> dict[str, Any]:
    if phase.is_a_persons:
        return {"tool": ASK, "args": {"task": join([phase.task])}}
    rules = [one_line(rule, RULE_CHARACTERS) for rule in goal_rules if rule not in phase.task][:MOST_RULES]
    given = {"task": phase.task, "done_when": phase.done_when, "rules": rules or None, "tools": phase.tools}
    args = map_texts({name: value for name, value in given.items() if value is not None}, lambda text: join([text]))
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
    causes = " ".join(f'"{titles[entry.key]}": {one_line(entry.error or "", 400)}' for entry in failed)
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
