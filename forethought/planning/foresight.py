"""Finds where a model has planned further than it can see."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from forethought.planning.ordering import only_looks
from forethought.planning.wording import (
    kinds_covered,
    picks_some,
    sets_a_condition,
    wants_a_change,
    wants_bare_lines,
    wants_whole_text,
    words,
)
from forethought.state.plan import Step
from forethought.state.references import Reference, as_text, inputs_of, references_in
from forethought.tools.base import Tool

_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)+")
_FIGURE = re.compile(r"\d+(?:\.\d+)?")
# Unlike a code or a key, these cannot be worked out from general knowledge.
_PRIVATE = re.compile(r"(^|_)(id|email|account|phone|channel|recipient)$")
# Mending has escaped what it could not read as a reference.
_GARBLED = re.compile(r"\$\$\{\w+\.[^}]*\[")
_PLACEHOLDER = re.compile(r"(?i)^<.*>$|^(your|my|unknown)[ _]|^unknown$|\w('s |[ _])(name|e-?mail|address|id)$")


@dataclass(frozen=True)
class Foresight:
    tools: Mapping[str, Tool]
    request: str
    # All that the model has read.
    seen: str
    tables_seen: Collection[str]
    # The files that the request names, and that no step has touched.
    files_unread: Collection[str]
    # Whether the model has yet to see a result.
    is_first: bool

    def made_up_argument(self, step: Step, drafted: list[Step]) -> str | None:
        """One that is a placeholder, or an address or id that nobody has given."""
        tool = self.tools.get(step.tool)
        if not drafted and (unreadable := self._garbled_argument(step) or self._dangling_argument(step)):
            return unreadable
        if self._writes_a_guessed_figure(step):
            return "content"
        # A look-up may try an id that is worked out from the request, such as the next of a range.
        may_try = self._only_looks(step) and bool(re.search(r"\d", self.request))
        for name, value in step.args.items() if tool and not tool.builtin else ():
            if isinstance(value, str) and "${" not in value and value.lstrip("#").lower() not in self.seen.lower():
                is_private = bool(_PRIVATE.search(name) or _ADDRESS.fullmatch(value))
                is_placeholder = _PLACEHOLDER.search(value) or value.endswith(f"'s {name}")
                if (is_private and not may_try) or (is_placeholder and len(value.split()) <= 3):
                    return name
        return None

    def is_idle_sum(self, step: Step) -> bool:
        """`AVG(price)` after the query that has worked it out: a sum over a name, which can only fail."""
        expression = str(step.args.get("expression"))
        names = set(re.findall(r"\b[^\W\d]\w*\b(?!\s*[(=])", expression)) - {"pi", "e"}
        return self._is_builtin(step, "calculate") and "${" not in expression and bool(names)

    def look_in_place_of(self, step: Step) -> str | None:
        """The tool that shows a file, for a step that guesses its columns or would write over it unread."""
        path = step.args.get("path")
        if not isinstance(path, str) or "${" in path:
            return None
        may_read = "read_file" in self.tools and self.tools["read_file"].builtin
        if self._is_builtin(step, "query_table") and path not in self.tables_seen:
            is_prose = may_read and path.endswith((".txt", ".md"))
            return "read_file" if is_prose else "query_table" if "sql" in step.args else None
        is_blind = self._is_builtin(step, "write_file") and path in self.files_unread and wants_a_change(self.request)
        return "read_file" if is_blind and may_read and "${" not in str(step.args.get("content")) else None

    def must_wait(self, step: Step, drafted: list[Step], unused: Callable[[], set[str]]) -> bool:
        """Whether an effect rests on a result that this round has yet to get. Nothing refers to the `unused` steps."""
        if self._garbled_argument(step):
            return True
        looks = [] if self._only_looks(step) else [other for other in drafted if self._only_looks(other)]
        if not looks:
            return False
        if self._is_builtin(step, "edit_file"):
            old = str(step.args.get("old"))
            return old not in self.seen and any(other.args.get("path") == step.args.get("path") for other in looks)
        ids, idle_ids = {other.id for other in drafted}, unused()
        idle = [other for other in looks if other.id in idle_ids]
        effects = ids - {other.id for other in looks}
        read = [other for other in looks if other.id in inputs_of(step, ids)]
        return (
            (sets_a_condition(self.request) and (self.is_first or bool(idle)))
            or (self.is_first and step.for_each is not None and self._wants_only_some(read))
            # A list would be written as JSON.
            or (
                self.is_first and self._is_builtin(step, "write_file") and bool(read) and wants_bare_lines(self.request)
            )
            # A person answers in a sentence, from which the value has to be taken.
            or any(self._is_builtin(other, "ask_user") for other in read)
            # A look at how an effect went, which nothing uses, is meant to be read before the next effect.
            or any(effects & set(inputs_of(other, ids)) for other in idle)
            # Text of the model's own, after a look-up that feeds nothing, stands in for what that look-up will find.
            or (bool(idle) and not self._is_builtin(step, "shell") and any(map(self._is_own_prose, step.args.values())))
            or (
                self.is_first
                and not wants_whole_text(self.request)
                and any(self._is_builtin(o, "read_file") for o in read)
            )
        )

    def _writes_a_guessed_figure(self, step: Step) -> bool:
        """A total of a table that no step has queried."""
        content = str(step.args.get("content"))
        is_a_figure = self._is_builtin(step, "write_file") and "${" not in content and len(content.split()) <= 8
        figures = set(_FIGURE.findall(content)) - set(_FIGURE.findall(self.seen))
        return self.is_first and bool(self.tables_seen) and is_a_figure and bool(figures)

    def _wants_only_some(self, listings: list[Step]) -> bool:
        """All the lights are only some of what `list_devices` gives."""
        tools = [self.tools[step.tool] for step in listings if step.tool in self.tools]
        told = [f"{tool.name} {tool.description}" for tool in tools] + [as_text(step.args) for step in listings]
        is_own = not any(tool.builtin for tool in tools)
        kinds = kinds_covered(self.request)
        return picks_some(self.request) or (is_own and bool(kinds) and not kinds & set(words(" ".join(told))))

    def _garbled_argument(self, step: Step) -> str | None:
        """One with a reference that cannot be read, such as a filter, and would be sent as text."""
        if self._may_mean_braces(step):
            return None
        return next((name for name, value in step.args.items() if _GARBLED.search(str(value))), None)

    def _dangling_argument(self, step: Step) -> str | None:
        """In the very first step, `${needs.speed}` is a blank for a value that the model lacks."""
        if not self.is_first or self._may_mean_braces(step):
            return None
        blanks = (name for name, value in step.args.items() if any(map(self._is_blank, references_in(value, ()))))
        return next(blanks, None)

    def _may_mean_braces(self, step: Step) -> bool:
        """Whether `${` in its arguments may be text: that of a file, a command or the request."""
        return step.tool not in self.tools or self.tools[step.tool].builtin or "${" in self.request

    def _is_blank(self, reference: Reference) -> bool:
        return reference.name not in {*self.tools, "item", "params"}

    def _is_own_prose(self, value: object) -> bool:
        return isinstance(value, str) and len(value.split()) > 3 and "${" not in value and value not in self.seen

    def _only_looks(self, step: Step) -> bool:
        return step.tool not in self.tools or only_looks(self.tools[step.tool])

    def _is_builtin(self, step: Step, name: str) -> bool:
        return step.tool == name and name in self.tools and self.tools[name].builtin
