"""Turns the placeholders in a call back into the text that they stand for, which the model has never seen."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from forethought.decoding import decode
from forethought.errors import ToolError
from forethought.execution.calls import Prepared
from forethought.safety.call import Call
from forethought.safety.text import screen_text
from forethought.state.ledger import Entry
from forethought.state.placeholders import MASKED, PLACEHOLDER, placeholder_for
from forethought.state.references import map_texts
from forethought.state.rules import TextRule
from forethought.storage.ledger import read_entries
from forethought.storage.runs import Runs
from forethought.storage.threads import Lease
from forethought.tools.builtin.editing import MAX_EDIT_BYTES
from forethought.tools.shell_binding import Value, bind_command
from forethought.tools.workspace import Workspace

# Their arguments go to a model or a person, and their results come from one.
_ONLY_WORDS = ("think", "ask_user", "person_task", "read_result", "subtask")
# What marks the gap in an excerpt, of a result, an earlier call or a command's output.
_GAP = re.compile(r"\[\.\.\. (?:an excerpt: (?:characters )?|the call had )\d+ |\[[\d,]+ bytes left out\]")
_DEEPEST = 10


@dataclass
class _Found:
    texts: dict[str, str] = field(default_factory=dict)
    # Those of the file that is being written.
    at_home: set[str] = field(default_factory=set)
    # Text that only looks like a placeholder.
    literal: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Unmasking:
    key: str
    rules: Sequence[TextRule]
    workspace: Workspace
    lease: Lease
    run_id: str

    def concerns(self, call: Call) -> bool:
        if call.tool.is_subtask or call.is_builtin(*_ONLY_WORDS):
            return False
        return any(MASKED[:-1] in text for text in _texts_in(call.args)) or _has_gap(call)

    def restored(self, prepared: Prepared) -> Prepared:
        """The ledger's row keeps the placeholders. It blocks."""
        call, found = prepared.call, _Found()
        path, old = self._target(call)
        self._scan(old, found, is_home=True)
        named = {one for text in _texts_in(call.args) for one in PLACEHOLDER.findall(text)}
        if named - found.at_home - found.literal:
            self._scan_thread(path, found)
        if unknown := named - found.texts.keys() - found.literal:
            raise ToolError(f"{min(unknown)} stands for nothing that this thread has read. Copy a placeholder exactly.")

        def restore(text: str) -> str:
            # One text rule may have masked another's placeholder.
            for _ in range(_DEEPEST):
                text = PLACEHOLDER.sub(lambda one: found.texts.get(one[0], one[0]), text)
            return text

        args = map_texts(call.args, restore)
        if old:
            self._check_nothing_is_lost(call, args, old)
        secrets = named & found.texts.keys()
        command = prepared.command
        if secrets and (line := call.builtin_text("shell", "command")):
            pieces = re.split(f"({PLACEHOLDER.pattern})", line)
            command = bind_command([Value(restore(piece)) if piece in secrets else piece for piece in pieces])
            args["command"] = command.display
        reveals = bool(secrets - found.at_home) or args.get("path") != call.args.get("path")
        return replace(prepared, call=replace(call, args=args, reveals=reveals), command=command)

    def _check_nothing_is_lost(self, call: Call, args: dict[str, Any], old: str) -> None:
        """A mark that says that something is hidden must not be written over that thing."""
        replaced, new = (
            (args.get("old"), args.get("new")) if call.is_builtin("edit_file") else (old, args.get("content"))
        )
        if not (isinstance(replaced, str) and isinstance(new, str)):
            return
        hidden = screen_text(replaced, "prompt", self.rules, self.key).hidden
        if new.count(MASKED) > replaced.count(MASKED) and any(text not in new for text in hidden.values()):
            raise ToolError(f"That would write {MASKED} over a secret. Read the file, and copy each placeholder whole.")
        if _has_gap(call) and len(_GAP.findall(new)) > len(_GAP.findall(old)):
            raise ToolError("That would write an excerpt over the file. Use edit_file, or pass all of it by reference.")

    def _target(self, call: Call) -> tuple[str | None, str]:
        """The file that the call writes, and its text now."""
        if path := call.builtin_text("write_file", "path") or call.builtin_text("edit_file", "path"):
            with suppress(ToolError, OSError):
                real = self.workspace.resolve(path)
                read = decode(real.read_bytes()) if real.is_file() and real.stat().st_size <= MAX_EDIT_BYTES else None
                return real.relative_to(self.workspace.root).as_posix(), read.text if read else ""
        return None, ""

    def _scan_thread(self, path: str | None, found: _Found) -> None:
        for run in Runs(self.lease.database, self.lease.user).family(self.run_id):
            for text in run.masked:
                found.texts.setdefault(placeholder_for(text, self.key), text)
            for text in _texts_in(run.recipe.model_dump(include={"prompt", "params", "instructions"})):
                self._scan(text, found, has_literals=False)
            for entry in read_entries(self.lease.database, run.id).values():
                is_home = entry.tool == "read_file" and entry.file is not None and entry.file.path == path
                for text in _results_of(entry):
                    self._scan(text, found, is_home, has_literals=entry.tool not in _ONLY_WORDS)
                for text in _texts_in([entry.args, entry.error]):
                    self._scan(text, found, has_literals=False)

    def _scan(self, text: str, found: _Found, is_home: bool = False, has_literals: bool = True) -> None:
        hidden = screen_text(text, "prompt", self.rules, self.key).hidden
        # A result of one line is shown as JSON.
        escaped = {placeholder_for(json.dumps(one, ensure_ascii=False)[1:-1], self.key): one for one in hidden.values()}
        for placeholder, secret in (escaped | hidden).items():
            found.texts.setdefault(placeholder, secret)
            if is_home:
                found.at_home.add(placeholder)
        if has_literals:
            found.literal.update(PLACEHOLDER.findall(text))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def _has_gap(call: Call) -> bool:
    return bool(_GAP.search(call.builtin_text("write_file", "content") or ""))


def _results_of(entry: Entry) -> Iterator[str]:
    is_numbered = entry.tool == "read_file" and entry.args.get("numbered")
    return (re.sub(r"(?m)^\d+\t", "", text) if is_numbered else text for text in _texts_in(entry.result))
