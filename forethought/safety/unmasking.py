"""Turns the placeholders in a call back into the text that they stand for, which the model has never seen."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from forethought.context import RunContext
from forethought.errors import ToolError
from forethought.safety.secrets import SecretMask
from forethought.safety.text import screen_text
from forethought.state.ledger import Entry
from forethought.state.placeholders import PLACEHOLDER, placeholder_for
from forethought.state.references import map_texts, texts_in
from forethought.storage.ledger import read_entries
from forethought.storage.runs import Runs
from forethought.system.threads import in_thread
from forethought.text.decoding import decode
from forethought.tools.builtin.editing import MAX_EDIT_BYTES
from forethought.tools.calls import Call, PreparedCall
from forethought.tools.shell_binding import Value, bind_command

# Their arguments go to a model or a person, and their results come from one.
_ONLY_WORDS = ("think", "ask_user", "person_task", "read_result", "subtask")
# A placeholder, or what a model makes of one that it miscopies.
_MARK = re.compile(r"(?i)\[masked(?::[^\]\n]{0,20})?\]|masked:[a-z]{8,12}\b")
# What marks the gap in an excerpt, of a result, an earlier call or a command's output.
_GAP = re.compile(
    r"\[\.\.\. (?:an excerpt: (?:characters )?|the call had )\d+ |\[[\d,]+ bytes left out\]"
    r"|\[\.\.\. \d+ more characters were sent|start=0, end=\d+\) gives it all \.\.\.\]"
)
_DEEPEST = 10


@dataclass
class _Found:
    texts: dict[str, str] = field(default_factory=dict)
    # Those of the file that is being written.
    at_home: set[str] = field(default_factory=set)
    # Text that only looks like a placeholder.
    literal: set[str] = field(default_factory=set)

    def restore(self, text: str) -> str:
        # One text rule may have masked another's placeholder.
        for _ in range(_DEEPEST):
            if (restored := PLACEHOLDER.sub(lambda one: self.texts.get(one[0], one[0]), text)) == text:
                break
            text = restored
        return text


class Unmasker:
    def __init__(self, context: RunContext) -> None:
        secrets = context.journal.mask
        assert isinstance(secrets, SecretMask)
        self.secrets, self.rules, self.key = secrets, context.settings.policy.text, context.run.mask_key
        self.workspace, self.lease, self.run_id = context.workspace, context.lease, context.run.id

    def in_error(self, text: str) -> str:
        """Nothing keeps what is masked here, so it can only go back to a file that has it."""
        return self.secrets.with_placeholders(text, self.key)[0]

    async def restored(self, prepared: PreparedCall) -> PreparedCall:
        """The ledger's row keeps the placeholders."""
        call = prepared.call
        if call.tool.is_subtask or call.is_builtin(*_ONLY_WORDS):
            return prepared
        if call.is_builtin("compute") and prepared.entry.round > 0:
            return await in_thread(self._masked, prepared)
        has_work = _marks_in(call.args) or _gaps_in(prepared) or _passed_out(prepared)
        return await in_thread(self._restored, prepared) if has_work else prepared

    def _masked(self, prepared: PreparedCall) -> PreparedCall:
        """A model's code could spell a secret in a form that no mask knows, so it sees what the model would."""

        def masked(value: Any) -> Any:
            if isinstance(value, dict):
                return {masked(key): masked(inner) for key, inner in value.items()}
            if not isinstance(value, str):
                return list(map(masked, value)) if isinstance(value, list) else value
            if (screened := screen_text(value, "prompt", self.rules, self.key)).blocked_by:
                raise ToolError(f'Its data is blocked by the rule "{screened.blocked_by}".')
            return screened.text

        return replace(prepared, call=replace(prepared.call, args=masked(prepared.call.args)))

    def _restored(self, prepared: PreparedCall) -> PreparedCall:
        call, found = prepared.call, _Found()
        path, old = self._target(call)
        if _gaps_in(prepared) > len(_GAP.findall(old)):
            raise ToolError(
                "That is an excerpt, and not the whole text. Use edit_file, or pass all of it by reference."
            )
        self._scan(old, found, is_home=True)
        in_errors = self.secrets.with_placeholders(old, self.key)[1]
        found.texts |= in_errors
        found.at_home |= in_errors.keys()
        if (named := _marks_in(call.args)) - found.at_home - found.literal:
            self._scan_thread(path, found)
        unknown = named - found.texts.keys() - found.literal
        if unknown and (found.texts or any(map(PLACEHOLDER.fullmatch, unknown))):
            raise ToolError(f"{min(unknown)} stands for nothing that can be put back here. Copy a placeholder exactly.")
        args, command = map_texts(call.args, found.restore), prepared.command
        if (secrets := named & found.texts.keys()) and (line := call.builtin_text("shell", "command")):
            pieces = re.split(f"({PLACEHOLDER.pattern})", line)
            command = bind_command([Value(found.restore(piece)) if piece in secrets else piece for piece in pieces])
            args["command"] = command.display
        in_path = secrets & _marks_in(call.args.get("path"))
        # A file's name may look like a token, and naming that file tells nobody anything.
        is_a_name = call.tool.builtin and in_path and self._file(args["path"])
        elsewhere = (secrets & _marks_in({**call.args, "path": None})) - found.at_home
        reveals = bool(elsewhere or (in_path and not is_a_name)) or self._has_secrets(_passed_out(prepared))
        return replace(prepared, call=replace(call, args=args, reveals=reveals), command=command)

    def _has_secrets(self, values: list[Any]) -> bool:
        return any(screen_text(text, "prompt", ()).masked_by for text in texts_in(values))

    def _file(self, path: str) -> Path | None:
        with suppress(ToolError, OSError):
            if (real := self.workspace.resolve(path)).is_file():
                return real
        return None

    def _target(self, call: Call) -> tuple[str | None, str]:
        """The file that the call writes, and its text now."""
        if path := call.builtin_text("write_file", "path") or call.builtin_text("edit_file", "path"):
            with suppress(ToolError, OSError):
                real = self._file(path)
                read = decode(real.read_bytes()) if real and real.stat().st_size <= MAX_EDIT_BYTES else None
                name = self.workspace.resolve(path).relative_to(self.workspace.root).as_posix()
                return name, read.text if read else ""
        return None, ""

    def _scan_thread(self, path: str | None, found: _Found) -> None:
        for run in Runs(self.lease.database, self.lease.user).family(self.run_id):
            for text in run.masked:
                found.texts.setdefault(placeholder_for(text, self.key), text)
            for text in texts_in(run.recipe.model_dump(include={"prompt", "params", "instructions", "plan"})):
                self._scan(text, found, has_literals=False)
                # The user may ask for the very word.
                if not run.recipe.parent:
                    found.literal.update(one for one in _marks_in(text) if not PLACEHOLDER.fullmatch(one))
            for entry in read_entries(self.lease.database, run.id).values():
                is_home = entry.tool == "read_file" and entry.file is not None and entry.file.path == path
                for text in _results_of(entry):
                    self._scan(text, found, is_home, has_literals=entry.tool not in (*_ONLY_WORDS, "compute"))
                for text in texts_in([entry.args, entry.error]):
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
            found.literal |= _marks_in(text)


def _marks_in(value: Any) -> set[str]:
    return {mark for text in texts_in(value) if "masked" in text.lower() for mark in _MARK.findall(text)}


def _gaps_in(prepared: PreparedCall) -> int:
    """In content that a model has written out."""
    is_written_out = prepared.entry.round > 0 and not prepared.call.marks.get("content")
    return len(_GAP.findall(prepared.call.builtin_text("write_file", "content") or "")) if is_written_out else 0


def _passed_out(prepared: PreparedCall) -> list[Any]:
    """The text of files that a model's plan sends out by reference, secrets and all."""
    call = prepared.call
    if prepared.entry.round <= 0 or not (call.tool.effect == "external" or call.tool.source == "outside"):
        return []
    return [value for name, value in call.args.items() if "workspace" in call.marks.get(name, ())]


def _results_of(entry: Entry) -> Iterator[str]:
    is_numbered = entry.tool == "read_file" and entry.args.get("numbered")
    return (re.sub(r"(?m)^\d+\t", "", text) if is_numbered else text for text in texts_in(entry.result))
