"""What is doubtful about a run's effects, once they are done."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from forethought.memory.text import stems
from forethought.planning.intentions import effects_of, ordered_effects
from forethought.planning.wording import words
from forethought.state.ledger import Entry
from forethought.state.references import as_text
from forethought.state.shapes import fields_of
from forethought.tools.base import Tool


@dataclass(frozen=True)
class EffectDoubts:
    """Each is a list of tools."""

    # Given words or figures of the model's own, which nothing has checked.
    composed: list[str] = field(default_factory=list)
    # Called beside what was ordered, although the request has no word for it.
    unasked: list[str] = field(default_factory=list)
    # Ordered, perhaps under a condition, and not called.
    left_out: list[str] = field(default_factory=list)


def effect_doubts(request: str, told: str, tools: Mapping[str, Tool], entries: Mapping[str, Entry]) -> EffectDoubts:
    shown = {name: tool for name, tool in tools.items() if not tool.is_hidden and not tool.is_subtask}
    done = [row for row in entries.values() if row.status == "done" and row.effect]
    effects = [row for row in done if row.is_own and row.tool in effects_of(shown)]
    looked_up = [row.result for row in done if row.tool not in effects_of(shown)] if effects else []
    known = stems(as_text([request, told, looked_up]).replace("\\n", " "))

    def is_composed(row: Entry) -> bool:
        fields = fields_of(tools[row.tool].parameters)
        free = [value for name, value in row.args.items() if "enum" not in fields.get(name, {})]
        made = [other.result for other in effects if other is not row]
        return bool(stems(" ".join(str(v) for v in free if isinstance(v, str))) - known - stems(as_text(made)))

    called = {row.tool for row in effects}
    unnamed = {name for name in called if not set(words(name)) & set(words(request))}
    return EffectDoubts(
        composed=sorted({row.tool for row in effects if is_composed(row)}),
        unasked=sorted(unnamed) if unnamed != called else [],
        left_out=[] if called else sorted(ordered_effects(shown, request) - {row.tool for row in done}),
    )
