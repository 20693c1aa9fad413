"""The effects that a small model writes by mistake and no tool would refuse. They are sent back before they run."""

import re
from collections.abc import Iterator, Mapping

from forethought.models.prompt import Prompt
from forethought.planning.evidence import ADDRESS
from forethought.state.ledger import fingerprint
from forethought.state.outcomes import Entries
from forethought.state.references import as_text
from forethought.state.transcript import ToolCall
from forethought.tools.base import Tool

REPEATED = "has that very call already. Do not repeat it."
FAILED = "has just failed with those very arguments. Find out why first."
MADE_UP = "has an address that is in neither the request nor a result. Look it up, or ask."
_ESCAPE = re.compile(r"\\[nrt]")


def slips_in(calls: list[ToolCall], prompt: Prompt, entries: Entries, tools: Mapping[str, Tool]) -> Iterator[str]:
    """A fault quotes no address, which the next prompt would then hold."""
    effects = [row for row in entries.values() if row.began_an_effect]
    latest = max((row.round for row in effects), default=0)
    made = {row.fingerprint for row in effects if row.round == latest and row.status != "failed"}
    # Once another call has come between, the cause of a failure may be gone.
    is_last = all(row.round <= latest for row in entries.values())
    failed = {row.fingerprint for row in effects if row.round == latest and is_last} - made
    for call in calls:
        tool = tools.get(call.name)
        if tool is None or tool.effect == "read" or tool.builtin:
            continue
        if (alike := fingerprint(call.name, call.args)) in made | failed:
            yield f"{call.name} {REPEATED if alike in made else FAILED}"
        made.add(alike)
        if (addresses := _addresses(call)) and not prompt.image_names and not addresses <= _told(prompt):
            yield f"{call.name} {MADE_UP}"


def has_slipped(problems: list[str]) -> bool:
    return any(problem.endswith((REPEATED, FAILED, MADE_UP)) for problem in problems)


def _addresses(call: ToolCall) -> set[str]:
    values = (one for value in call.args.values() for one in (value if isinstance(value, list) else [value]))
    return {value.casefold() for value in values if isinstance(value, str) and ADDRESS.fullmatch(value)}


def _told(prompt: Prompt) -> set[str]:
    """The addresses in it, but for the model's own, which an error may quote."""
    said = [one.text for one in prompt.messages if not (one.calls or (one.role == "tool" and one.is_error))]
    text = "\n".join([*said, *(as_text([tool.description, tool.parameters]) for tool in prompt.tools)])
    # In JSON, an address may follow an escaped line break.
    return set(ADDRESS.findall(f"{text} {_ESCAPE.sub(' ', text)}".casefold()))
