"""Keeps the planner looking while a look-up is left to try. A small model gives up at the first wrong key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from forethought.planning.keys import MOST_KEYS, untried_keys
from forethought.planning.naming import CODE, is_code, is_identifier, is_of_the_kind, subject_of
from forethought.planning.offers import with_parameters
from forethought.planning.ordering import only_looks
from forethought.planning.repeats import is_blamed
from forethought.planning.replies import WrittenCall
from forethought.planning.wiring import Wiring
from forethought.planning.wording import words
from forethought.state.ledger import Entry
from forethought.state.plan import Plan
from forethought.state.references import as_text
from forethought.state.shapes import fields_of, types_of
from forethought.tools.base import Tool

# After this many rounds, or this many with a wrong key or a failure, the planner may answer.
MOST_ROUNDS, MOST_MISSES = 6, 3
_ON_FILES = ("search_files", "read_file")
_NOT_FOUND = re.compile(r"(?i)not found|no such|unknown|invalid|does not exist|\b404\b")


@dataclass(frozen=True)
class Leads:
    wiring: Wiring
    entries: Mapping[str, Entry]
    request: str
    plan: Plan

    @cached_property
    def sought(self) -> list[str]:
        """The look-ups of the first plan that have yet to get a key of their own kind. A person's reply ends that."""
        calls = [row for row in self.entries.values() if row.effect and row.started_at]
        if any(row.tool == "ask_user" and row.status == "done" for row in self.entries.values()):
            return []
        settled = {row.tool for row in calls if row.tool in self.wiring.finders or not self._is_misplaced(row)}
        missed = [row.tool for row in calls if row.round == 1]
        return [
            name
            for name in dict.fromkeys([*missed, *self.plan.sought])
            if name in self.wiring.look_ups and name not in settled
        ]

    @cached_property
    def must_go_on(self) -> bool:
        rows = self.entries.values()
        missed_in = {row.round for row in rows if row.status == "failed" or self._is_misplaced(row)}
        if self.plan.round >= MOST_ROUNDS or len(missed_in) >= MOST_MISSES or any(r.status == "denied" for r in rows):
            return False
        was_miswired = any(row.status == "failed" and not row.started_at for row in self._latest)
        is_stuck = any(row.tool in self.sought or not self._found for row in self._misplaced)
        if is_stuck or self._phrase_in_vain:
            return True
        return bool(self.sought and self._found and (was_miswired or self._has_unused_code()))

    def redirections(self) -> Iterator[WrittenCall]:
        """For each key that missed, the one look-up that is named for its kind of thing."""
        wiring = self.wiring
        for row in self._misplaced:
            value = row.args[wiring.look_ups[row.tool]]
            fitting = [name for name in wiring.look_ups if self._is_the_home_of(value, name)]
            was_tried = any(value in other.args.values() for other in self.entries.values() if other.tool in fitting)
            if len(fitting) == 1 and not was_tried:
                yield WrittenCall(fitting[0], fitting[0], {wiring.look_ups[fitting[0]]: value})

    def narrow(self, offer: list[Tool]) -> list[Tool]:
        """No effect is forced on the model, and with nothing new in view it could only repeat a look-up that missed."""
        barred = set() if self._found else {row.tool for row in self._misplaced}
        looks = [tool for tool in offer if only_looks(tool) and tool.name not in barred]
        if self._phrase_in_vain:
            return [tool for tool in looks if tool.name in _ON_FILES]
        return [narrowed for tool in looks if not tool.builtin and (narrowed := self._with_untried_keys(tool))]

    def only_the_user_knows(self, repeated: set[str]) -> bool:
        """Whether an action waits on a name that no look-up has, and the model can think only of trying it again."""
        has_nothing = all(row.status != "done" for row in self.entries.values())
        missed = {row.tool for row in self._latest if row.status == "failed" and row.tool in self.wiring.finders}
        return has_nothing and bool(self.plan.intended) and bool(missed & repeated)

    def notes(self) -> Iterator[str]:
        if self._phrase_in_vain:
            yield "No line has that whole phrase. Search for one word of it."
        for row in self._misplaced[:1]:
            key = self.wiring.look_ups[row.tool]
            if row.tool in self.wiring.finders:
                yield f"{row.args[key]} is an id, and no {key}. Use a tool that takes it."
            else:
                yield f"{as_text([row.args[key]])[1:-1]} is not the {key}. Get the {key} with another tool."

    def _is_the_home_of(self, value: str, look_up: str) -> bool:
        wanted = self.wiring.wants(look_up)
        takes_text = "string" in types_of(
            fields_of(self.wiring.tools[look_up].parameters)[self.wiring.look_ups[look_up]]
        )
        return takes_text and subject_of(wanted) in words(look_up) and is_of_the_kind(value, wanted, self.request)

    def _with_untried_keys(self, tool: Tool) -> Tool | None:
        key, fields = self.wiring.look_ups.get(tool.name, ""), fields_of(tool.parameters)
        if not (is_identifier(key) or (key and tool.name in self.sought)) or tool.name in self.wiring.finders:
            return tool
        keys = untried_keys(tool.name, key, fields[key], self.entries.values(), self.request)
        if "enum" in fields[key] or len(keys) > MOST_KEYS or not types_of(fields[key]) <= {"string", "integer"}:
            return tool
        choice = {"type": "integer" if "integer" in types_of(fields[key]) else "string", "enum": keys}
        return with_parameters(tool, fields | {key: choice}, [key]) if keys else None

    @cached_property
    def _latest(self) -> list[Entry]:
        return [row for row in self.entries.values() if row.round == self.plan.round and row.is_own]

    @cached_property
    def _misplaced(self) -> list[Entry]:
        return [row for row in self._latest if self._is_misplaced(row)]

    @cached_property
    def _found(self) -> list[Entry]:
        return [row for row in self._latest if row.status == "done" and not _is_a_miss(row.result)]

    @cached_property
    def _phrase_in_vain(self) -> bool:
        """Whether the run's one search of files was for several words in a row, and nothing has been found."""
        done = [row for row in self.entries.values() if row.status == "done" and row.tool in _ON_FILES]
        if len(done) != 1 or done[0] not in self._latest or not self.wiring.tools[done[0].tool].builtin:
            return False
        return " " in done[0].args.get("pattern", "") and not done[0].result["matches"]

    def _has_unused_code(self) -> bool:
        used = as_text([row.args for row in self.entries.values()])
        return any(code not in used for code in CODE.findall(as_text([row.result for row in self._found])))

    def _is_misplaced(self, row: Entry) -> bool:
        """Whether a look-up found nothing for a value that seems to be of another kind than it takes."""
        key = self.wiring.look_ups.get(row.tool)
        if key is None or not row.started_at or not isinstance(value := row.args.get(key), str):
            return False
        was_refused = row.status == "failed" and (is_blamed(value, row.error) or _NOT_FOUND.search(row.error or ""))
        if not was_refused and not (row.status == "done" and _is_a_miss(row.result)):
            return False
        if row.tool in self.wiring.finders:
            return self.wiring.mistakes_for_a_name(row.tool, row.args)
        wanted = self.wiring.wants(row.tool)
        is_a_key = is_identifier(wanted) or is_code(value)
        has_its_form = "@" in value or (value.isdigit() and not self.wiring.takes_numbers)
        return is_a_key and not has_its_form and not is_of_the_kind(value, wanted, self.request)


def _is_a_miss(result: object) -> bool:
    if isinstance(result, dict):
        return bool(result.get("error")) or all(value in (None, []) for value in result.values())
    return result is None or result == []
