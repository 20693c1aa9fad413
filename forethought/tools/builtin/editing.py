"""Writing and editing the workspace's files. A file keeps its encoding, its BOM and its line ends."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import cast

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.system.files import folder_locked, staged
from forethought.text.decoding import LINE_END, NOT_TEXT, Decoded, decode, with_content, with_ends_of
from forethought.text.display import whole_words
from forethought.tools.base import StepContext
from forethought.tools.builtin.access import file_errors, require_covered, require_file, writable_file
from forethought.tools.functions import tool

MAX_EDIT_BYTES = 50_000_000
_ANY_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"


class Written(TypedDict):
    path: str


@tool(effect="write", idempotent=True)
def write_file(context: StepContext, path: str, content: str) -> Written:
    """Create or replace a text file."""
    notes: list[str] = []

    def written(before: bytes | None) -> bytes:
        old = _decoded(before or b"") or Decoded("")
        if (text := with_content(old, content)) == old.text != content.removeprefix("\ufeff"):
            notes.append(f"{path} is unchanged, since a write keeps a file's line ends. A command can convert them.")
        return _encoded(text, old, path)

    with file_errors(path):
        real = writable_file(context.workspace, path)
        require_covered(context, real, path)
        real.parent.mkdir(parents=True, exist_ok=True)
        result = _replace(context, real, path, written)
    return cast(Written, {**result, "notes": notes}) if notes else result


@tool(effect="write")
def edit_file(context: StepContext, path: str, old: str, new: str) -> Written:
    """Replace the one exact match of old with new in a file."""

    def edited(before: bytes | None) -> bytes:
        if (read := _decoded(before or b"")) is None:
            raise ToolError(f"{path} {NOT_TEXT}.")
        return _encoded(with_edit(read.text, old, new, path), read, path)

    with file_errors(path):
        real = writable_file(context.workspace, path)
        require_file(context.workspace, real, path)
        require_covered(context, real, path)
        return _replace(context, real, path, edited)


def with_edit(text: str, old: str, new: str, path: str) -> str:
    if not old:
        raise ToolError(f"old is empty. Give the text to replace in {path}, or use write_file.")
    pattern = _ANY_END.join(re.escape(line) for line in re.split(r"\r?\n", old))
    # The lookahead counts matches that overlap.
    spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
    if not spans:
        raise ToolError(f"{path} does not contain old. {_closest_line(text, old)}")
    if len(spans) > 1:
        lines = ", ".join(str(len(LINE_END.findall(text, 0, start)) + 1) for start, _ in spans[:10])
        raise ToolError(
            f"{path} contains old {len(spans)} times (lines {lines}). Add nearby text so that it is unique."
        )
    start, end = spans[0]
    nearest = LINE_END.search(text, start) or LINE_END.search(text, max(text.rfind("\n") - 1, text.rfind("\r"), 0))
    return text[:start] + with_ends_of(text[start:end], new, nearest[0] if nearest else "\n") + text[end:]


def _decoded(data: bytes) -> Decoded | None:
    """Not UTF-8 with a few broken bytes, to which Windows-1252 would add more."""
    if (read := decode(data)) and read.is_assumed:
        others = [letter for letter in data.decode(errors="replace") if not letter.isascii()]
        return read if 2 * others.count("\ufffd") > len(others) else None
    return read


def _encoded(text: str, form: Decoded, path: str) -> bytes:
    try:
        return form.encode(text)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"{path} is in {form.codec}, which has no {error.object[error.start]!r}. "
            "Leave that out, or convert the file to UTF-8 first."
        ) from None


def _closest_line(text: str, old: str) -> str:
    lines = text.splitlines()
    missing = next((line for line in old.splitlines() if line not in text), old)
    stripped = [line.strip()[:200] for line in lines[:20_000]]
    if close := get_close_matches(missing.strip()[:200], stripped, n=1):
        index = stripped.index(close[0])
        shown = whole_words(lines[index], 0, 200)
        return f"Line {index + 1} is the closest: {shown!r}. Copy the text exactly, with its spaces."
    return "Read the file, and copy the text exactly."


def _replace(context: StepContext, real: Path, path: str, change: Callable[[bytes | None], bytes]) -> Written:
    with folder_locked(real.parent):
        if real.exists() and real.stat().st_size > MAX_EDIT_BYTES:
            raise ToolError(
                f"{path} is larger than {MAX_EDIT_BYTES:,} bytes, too large to keep for undo. Use the shell."
            )
        before = real.read_bytes() if real.exists() else None
        with staged(real, after := change(before)) as put_in_place:
            context.record_edit(real, before, after)
            put_in_place()
    return {"path": real.relative_to(context.workspace.root).as_posix()}
