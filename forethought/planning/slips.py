"""The effects that a small model writes by mistake and no tool would refuse. They are sent back before they run."""

import re
from collections.abc import Iterator, Mapping

from forethought.models.prompt import Prompt
from forethought.state.ledger import fingerprint
from forethought.state.outcomes import Entries
from forethought.state.references import as_text
from forethought.state.transcript import ToolCall
from forethought.tools.base import Tool

REPEATED = "has that very call already. Do not repeat it."
MADE_UP = "has an address that is in neither the request nor a result. Look it up, or ask."
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")


def slips_in(calls: list[ToolCall], prompt: Prompt, entries: Entries, tools: Mapping[str, Tool]) -> Iterator[str]:
    """A fault quotes no address, which the next prompt would then hold."""
    effects = [row for row in entries.values() if row.began_an_effect]
    latest = max((row.round for row in effects), default=0)
    made = {row.fingerprint for row in effects if row.round == latest}
    for call in calls:
        tool = tools.get(call.name)
        if tool is None or tool.effect == "read" or tool.builtin:
            continue
        if (alike := fingerprint(call.name, call.args)) in made:
            yield f"{call.name} {REPEATED}"
        made.add(alike)
        if not prompt.image_names and any(address not in _told(prompt) for address in _addresses(call)):
            yield f"{call.name} {MADE_UP}"


def has_slipped(problems: list[str]) -> bool:
    return any(problem.endswith((REPEATED, MADE_UP)) for problem in problems)


def _addresses(call: ToolCall) -> list[str]:
    values = (one for value in call.args.values() for one in (value if isinstance(value, list) else [value]))
    return [value.casefold() for value in values if isinstance(value, str) and _ADDRESS.fullmatch(value)]


def _told(prompt: Prompt) -> str:
    said = [message.text for message in prompt.messages if not message.calls]
    return "\n".join([*said, *(as_text([tool.description, tool.parameters]) for tool in prompt.tools)]).casefold()
