"""Applies a person's decisions to what is pending."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from jsonschema import Draft202012Validator
from pydantic import TypeAdapter, ValidationError

from forethought.config.settings import refuse_to_members
from forethought.errors import InputError
from forethought.execution.steps import StepRunner
from forethought.state.ledger import INSIDE, Decision, Entry, Reply, fingerprint
from forethought.state.rules import Rule
from forethought.storage.other_runs import OtherRuns
from forethought.system.threads import in_thread
from forethought.tools.base import Tool
from forethought.tools.calls import WRITERS, Call

# What each action can settle when no step is named. Running an in-doubt step again needs its name.
_UNNAMED = {
    "approve": ("approval",),
    "allow": ("approval",),
    "reject": ("approval", "question", "in_doubt"),
    "answer": ("question", "in_doubt"),
}


async def apply_decisions(
    decisions: Iterable[Decision], runner: StepRunner, tools: Mapping[str, Tool], asked_before: float
) -> None:
    """All or nothing. A decision reaches only what was pending when its author could have seen it."""
    pending = {key: entry for key, entry in runner.ledger.entries.items() if entry.ask and entry.ask.at <= asked_before}
    other_runs = runner.ledger.other_runs
    late = await in_thread(_done_late, pending.values(), other_runs) if pending else {}
    settled: list[tuple[Decision, Entry]] = []
    grants: list[Rule] = []
    for decision in decisions:
        if decision.action == "allow":
            refuse_to_members(runner.context.settings, "allow a kind of step. Approve each one")
        for entry in _targets(decision, pending):
            del pending[entry.key]
            if entry.key in late:
                continue
            if entry.tool in WRITERS and not (entry.file or entry.edited):
                entry = entry.change(file=await in_thread(runner.versions.when_asked, entry))
            row = _settle(decision, entry, tools)
            if row.status == "pending" and entry.underway and (pid := await in_thread(other_runs.process_at, entry)):
                raise InputError(
                    f'Step "{entry.key}" is still under way in process {pid}, so it cannot be run again. '
                    "Resume once it has ended, or end that process."
                )
            settled.append((decision, _passed_down(decision, entry) if INSIDE in entry.key else row))
            # The review of a whole plan is no call, and has no fingerprint.
            if decision.action == "allow" and row.fingerprint and row.tool in tools:
                grants.append(runner.gate.grant_for(Call(tools[row.tool], row.args, {})))
    # The step above a sub-task's question runs again, and takes the reply down.
    rows = runner.ledger.entries
    above = {entry.key.partition(INSIDE)[0] for _, entry in settled if entry.reply}
    # So do the calls of that sub-recipe that wait only for their turn.
    begun, names = {key.partition(INSIDE)[0] for key in rows if INSIDE in key}, {rows[key].tool for key in above}
    queued = {key for key, row in rows.items() if row.tool in names and row.status == "waiting" and not row.ask}
    woken = [rows[key].change(status="pending") for key in above | {key for key in queued - begun if rows[key].is_own}]
    undecided = [entry for entry in pending.values() if entry.is_own and entry.key not in late]
    told = await in_thread(other_runs.news_for, undecided) if undecided else []
    await runner.ledger.save(
        *(entry for _, entry in settled), *woken, *(row.asked_anew() for row in told), granted=grants
    )
    await runner.set(*late.values())
    for decision, entry in settled:
        data = {"action": decision.action, "text": decision.text, "args": decision.args, "status": entry.status}
        runner.journal.record("person.decision", step=entry.key, **data)


def _done_late(entries: Iterable[Entry], other_runs: OtherRuns) -> dict[str, Entry]:
    """A result that came after the step had stopped waiting settles its doubt. A sub-task settles its own."""
    outcomes = ((entry, other_runs.outcome(entry)) for entry in entries if INSIDE not in entry.key)
    return {
        entry.key: entry.end("done", result=outcome.result, cut=outcome.cut, error=None, doubted=False, underway=None)
        for entry, outcome in outcomes
        if outcome and outcome.error is None
    }


def _targets(decision: Decision, pending: dict[str, Entry]) -> list[Entry]:
    listed = ", ".join(f"{key} ({entry.ask.kind})" for key, entry in pending.items() if entry.ask) or "nothing"
    if not decision.steps:
        targets = [entry for entry in pending.values() if entry.ask and entry.ask.kind in _UNNAMED[decision.action]]
        if not targets:
            raise InputError(f"There is nothing to {decision.action} without --step. Pending: {listed}.")
    else:
        targets = [entry for entry in pending.values() if {entry.key, entry.step_id} & set(decision.steps)]
        for name in set(decision.steps) - {name for entry in targets for name in (entry.key, entry.step_id)}:
            raise InputError(f'Step "{name}" is not waiting for you. Pending: {listed}.')
    if len(targets) > 1 and (decision.args is not None or (decision.action == "answer" and not decision.steps)):
        raise InputError(f"Name the one step that this is for, with --step. Pending: {listed}.")
    return targets


def _passed_down(decision: Decision, entry: Entry) -> Entry:
    assert entry.ask
    own = decision.model_copy(update={"steps": [entry.key.partition(INSIDE)[2]]})
    return entry.change(ask=None, reply=Reply(decision=own, asked_at=entry.ask.at))


def _settle(decision: Decision, entry: Entry, tools: Mapping[str, Tool]) -> Entry:
    assert entry.ask
    kind, reason = entry.ask.kind, f": {decision.text}" if decision.text else "."
    question = entry.ask.reason if kind == "question" else ""
    if kind == "question" and entry.asking and decision.action in ("answer", "reject"):
        answers = entry.answers | {entry.asking: decision.text if decision.action == "answer" else None}
        return entry.change(status="pending", ask=None, doubted=False, answers=answers)
    if decision.action == "reject":
        if kind == "in_doubt":
            return entry.end("failed", error=f"It may have happened, and the user gave it up{reason}")
        return entry.end("denied", error=f"The user rejected it{reason}", question=question)
    if decision.action == "answer":
        if kind == "approval":
            raise InputError(f'Step "{entry.key}" needs --approve or --reject, not an answer.')
        if kind == "question":
            return entry.end("done", result={"answer": decision.text}, marks=[], question=question)
        return entry.end("done", result=_as_result(decision.text), error=None, doubted=False)
    if kind == "question":
        raise InputError(f'Step "{entry.key}" asks a question, so it needs --answer.')
    if decision.args is not None and (entry.effect is None or entry.tool not in tools):
        raise InputError(f'"{entry.key}" cannot be edited. Approve it as it is, or reject it.')
    if entry.effect is None:
        return entry.end("done")
    if decision.args is not None:
        args = entry.args | decision.args
        check_arguments(entry.key, tools[entry.tool], args)
        file = entry.file if args.get("path") == entry.args.get("path") else None
        entry = entry.change(args=args, edited=True, fingerprint=fingerprint(entry.tool, args), file=file)
    # To run it again is to say that it did not happen, so its retries and its fallback apply once more.
    doubted = entry.doubted and kind != "in_doubt"
    entry = entry.change(asking="") if kind == "in_doubt" else entry
    return entry.change(
        status="pending", ask=None, approved=entry.fingerprint, doubted=doubted, file=decision.file or entry.file
    )


def check_arguments(key: str, tool: Tool, args: dict[str, Any], unknown: Container[str] = ()) -> None:
    """Those in `unknown` have references, and are checked when they have their values."""
    for error in Draft202012Validator({"additionalProperties": False, **tool.parameters}).iter_errors(args):
        if (name := str(next(iter(error.path), ""))) not in unknown:
            cause = f'The new arguments of "{key}" do not fit {tool.name}: {error.message}.'
            raise InputError(cause, fields={f"args.{name}": f"{error.message}."} if name else {})


def _as_result(text: str) -> Any:
    """JSON lets the person supply the fields that later steps refer to."""
    try:
        return TypeAdapter(dict[str, Any] | list[Any]).validate_json(text)
    except ValidationError:
        return text
