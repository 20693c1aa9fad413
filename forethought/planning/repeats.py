"""Finds the calls in a new round that an earlier step has settled, by giving the result or by failing for good."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from forethought.errors import ToolError
from forethought.planning.ordering import only_looks
from forethought.state.ledger import Entry, done_outcome, outcome_of
from forethought.state.plan import Step
from forethought.state.references import as_text, follow, substitute
from forethought.state.shapes import fields_of
from forethought.tools.base import Tool

# A look-up that gave one of these is worth making again.
_UNSETTLED = re.compile(r"\b(pending|running|queued|progress|processing|waiting|timed?.?out|not ready)\b", re.I)


def is_unsettled(result: Any) -> bool:
    return bool(_UNSETTLED.search(as_text(result)))


def is_blamed(value: Any, error: str | None) -> bool:
    return isinstance(value, str) and bool(re.search(rf"(?i)(?<!\w){re.escape(value)}(?!\w)", error or ""))


def with_defaults(tool: Tool, args: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {name: schema["default"] for name, schema in fields_of(tool.parameters).items() if "default" in schema}
    return defaults | dict(args)


@dataclass(frozen=True)
class Repeats:
    tools: Mapping[str, Tool]
    entries: Mapping[str, Entry]
    # The steps of the earlier rounds.
    earlier: list[Step]

    def finished(self, step: Step) -> Step | None:
        """The step that has this look-up's result already."""
        for other, entry in self._same_calls(step):
            is_polled = not self.tools[step.tool].builtin and is_unsettled(entry.result)
            if entry.status == "done" and only_looks(self.tools[step.tool]) and not is_polled:
                return other
        return None

    def is_hopeless(self, step: Step) -> bool:
        """Whether it has failed twice, or once with an error that names one of its arguments."""
        failures = [entry for _, entry in self._same_calls(step) if entry.status == "failed" and not entry.doubted]
        values = [value for entry in failures for value in with_defaults(self.tools[step.tool], entry.args).values()]
        return len(failures) > 1 or any(is_blamed(value, failures[0].error) for value in values)

    def _same_calls(self, step: Step) -> list[tuple[Step, Entry]]:
        """Since the last effect, which may have changed what the call does."""
        found, tool = [], self.tools.get(step.tool)
        for other in reversed(self.earlier) if tool else ():
            entry = outcome_of(self.entries, other.id)
            if entry is None or entry.started_at is None:
                continue
            if other.tool == step.tool and self._spelled(other) == self._spelled(step):
                found.append((other, entry))
            elif entry.status == "done" and not (other.tool in self.tools and only_looks(self.tools[other.tool])):
                break
        return found

    def _spelled(self, step: Step) -> Any:
        results = {other.id: done.result for other in self.earlier if (done := done_outcome(self.entries, other.id))}
        call = [with_defaults(self.tools[step.tool], step.args), step.for_each]
        try:
            return substitute(call, results, lambda reference: follow(reference, results))
        except ToolError:
            return call
