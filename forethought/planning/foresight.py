"""Finds where a model has planned further than it can see, or not as far as it meant to."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forethought.planning.ordering import only_looks
from forethought.planning.replies import WrittenPlan
from forethought.state.plan import Step
from forethought.tools.base import Tool

_CONDITION = re.compile(r"\b(if|unless|whichever|depending)\b", re.IGNORECASE)
_NO_ACTION = re.compile(r"\W*($|reply|nothing|none|chat|answer|tell|get|find|look|count|calculate)", re.IGNORECASE)


@dataclass(frozen=True)
class Foresight:
    tools: Mapping[str, Tool]
    request: str
    # All that the model has read.
    seen: str
    tables_seen: Collection[str]

    @property
    def is_conditional(self) -> bool:
        return bool(_CONDITION.search(self.request))

    def is_idle_sum(self, step: Step) -> bool:
        """`AVG(price)` after the query that has worked it out: a sum over a name, which can only fail."""
        expression = str(step.args.get("expression"))
        names = set(re.findall(r"\b[^\W\d]\w*\b(?!\s*[(=])", expression)) - {"pi", "e"}
        return self._is_builtin(step, "calculate") and "${" not in expression and bool(names)

    def guesses_columns(self, step: Step) -> bool:
        path = step.args.get("path")
        is_literal = isinstance(path, str) and "${" not in path
        is_query = self._is_builtin(step, "query_table") and "sql" in step.args
        return is_query and is_literal and path not in self.tables_seen

    def must_wait(self, step: Step, drafted: list[Step], unused: Collection[str]) -> bool:
        """Whether an effect rests on a result that this round has yet to get. Nothing refers to the `unused` steps."""
        looks = [other for other in drafted if self._only_looks(other)]
        if self._only_looks(step) or not looks:
            return False
        if self._is_builtin(step, "edit_file"):
            old = str(step.args.get("old"))
            return old not in self.seen and any(other.args.get("path") == step.args.get("path") for other in looks)
        # Text of the model's own, after a look-up that feeds nothing, stands in for what that look-up will find.
        is_prose = not self._is_builtin(step, "shell") and any(map(self._is_own_prose, step.args.values()))
        return self.is_conditional or (is_prose and any(other.id in unused for other in looks))

    def stops_short(self, written: WrittenPlan, steps: list[Step]) -> bool:
        """Whether the model named something to do, and planned no step for it."""
        called = {step.tool for step in steps}
        effects = {name for name, tool in self.tools.items() if not only_looks(tool)}
        words = written.action_words
        if {*written.outline, *words} & effects - called:
            return True
        is_action = not _NO_ACTION.match(written.action) and not words & called
        return is_action and bool(effects) and not effects & called

    def names_undone(self, written: WrittenPlan, steps: list[Step]) -> bool:
        """Whether the action is a tool with an effect, by name, that no step calls."""
        named = written.action_words - {step.tool for step in steps}
        return any(name in self.tools and not only_looks(self.tools[name]) for name in named)

    def _is_own_prose(self, value: object) -> bool:
        return isinstance(value, str) and " " in value.strip() and "${" not in value and value not in self.seen

    def _only_looks(self, step: Step) -> bool:
        return step.tool not in self.tools or only_looks(self.tools[step.tool])

    def _is_builtin(self, step: Step, name: str) -> bool:
        return step.tool == name and name in self.tools and self.tools[name].builtin
