"""The answers that are not a model's own words: JSON of a recipe's schema, and a plan file's results."""

import json
from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from typing import Any

from forethought.config.yaml_values import write_yaml
from forethought.errors import InputError, UnreadableReply
from forethought.planning.planner import Planner
from forethought.state.graph import AgentState
from forethought.state.ledger import Entry, done_outcome, last_done
from forethought.state.outcomes import call_text, with_notes
from forethought.state.plan import Plan, free_id
from forethought.state.references import as_text
from forethought.state.shapes import Schema, fields_of, object_of
from forethought.system.threads import in_thread
from forethought.tools.foreign_schemas import simplified
from forethought.tools.misfits import UncheckableSchema, misfit

TRIES = 3

# Characters. YAML is slow to write, and a longer result is for a program.
MOST_AS_YAML = 100_000


def _misfit(data: Any, schema: Schema) -> str:
    try:
        return misfit(data, schema)
    except UncheckableSchema as error:
        raise InputError(f"The response schema {error}") from None


def is_data(text: str, schema: Schema) -> bool:
    try:
        # Python reads NaN and 1e999, which are not JSON.
        json.dumps(data := json.loads(text), allow_nan=False)
    except (ValueError, RecursionError):
        return False
    return not _misfit(data, schema)


def _ready_data(result: Any, schema: Schema) -> str | None:
    """A result as one line of JSON, if it or the one text that it carries fits as it is."""
    texts = [result.get(name) for name in ("stdout", "text", "answer")] if isinstance(result, dict) else [result]
    # A schema that requires nothing would take any tool's result.
    wanted = set(fields_of(simplified(schema)))
    texts += [json.dumps(result)] * (not wanted or not isinstance(result, dict) or bool(wanted & set(result)))
    fitting = (text for text in texts if isinstance(text, str) and is_data(text, schema))
    return next((json.dumps(json.loads(text), ensure_ascii=False) for text in fitting), None)


async def answer_as_data(planner: Planner, state: AgentState, schema: Schema) -> tuple[str, bool]:
    """One line of JSON that fits the schema and True, or the model's reason for giving none and False.

    The model is asked only if neither its own answer nor a fixed plan's last result fits the schema already.
    """
    last = last_done(state.plan, planner.context.entries) if state.answer is None else None
    at_hand = last.result if last else state.answer
    if at_hand is not None and (ready := await in_thread(_ready_data, at_hand, schema)):
        return ready, True
    await planner.open(state)
    conversation = planner.conversation
    conversation.transcript.add_steps(state.plan)
    plain, problem = simplified(schema), ""
    # A model is asked for an object with fields, so anything else travels inside one.
    fields = fields_of(plain) or {"result": plain}
    declined = free_id("declined", fields)
    asked = object_of(fields | {declined: {"type": "string"}}, [])
    for _ in range(TRIES):
        values = {"schema": as_text(schema), "declined": declined, "problem": problem}
        reply = await conversation.aside("data", state, asked, **values)
        reason = reply.pop(declined, None)
        data = reply if fields_of(plain) else reply.get("result")
        problem = await in_thread(_misfit, data, schema)
        if reason and (problem or not reply):
            return as_text(reason), False
        if not problem:
            return json.dumps(data, ensure_ascii=False), True
    raise UnreadableReply(f"The model's answer does not fit the recipe's response schema: {problem}.")


def plan_answer(plan: Plan, entries: Mapping[str, Entry], last: Entry, notes: list[str]) -> str:
    """Programs read the last result as JSON, so an object has the notes as a field."""
    if shown := [row for name in plan.answer for row in _calls_of(name, entries)]:
        return with_notes("\n\n".join(map(_readably, shown)), notes)
    result = last.result
    if notes and isinstance(result, dict) and isinstance(own := result.get("notes", []), list):
        return as_text(result | {"notes": [*own, *(note for note in notes if note not in own)]})
    text = as_text(result)
    return with_notes(text, [note for note in notes if as_text([note])[1:-1] not in text])


def _calls_of(step_id: str, entries: Mapping[str, Entry]) -> Iterator[Entry]:
    """The items of a `for_each`, so that each result stands beside its own arguments."""
    items = list(takewhile(bool, (done_outcome(entries, f"{step_id}[{place}]") for place in count())))
    return filter(None, items or [done_outcome(entries, step_id)])


def _readably(row: Entry) -> str:
    body = as_text(row.result)
    if isinstance(row.result, dict | list) and len(body) <= MOST_AS_YAML:
        body = write_yaml(row.result)
    lines = [f"  {line}".rstrip() for line in body.splitlines()]
    return "\n".join([call_text(row), *lines])
