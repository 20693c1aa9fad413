"""Writing and editing the workspace's files."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.tools.base import StepContext
from forethought.tools.builtin.access import file_errors, require_file, writable_file
from forethought.tools.functions import tool

MAX_EDIT_BYTES = 50_000_000


class Written(TypedDict):
    path: str


@tool(effect="write", idempotent=True)
def write_file(context: StepContext, path: str, content: str) -> Written:
    """Create or replace a text file."""
    with file_errors(path):
        real = writable_file(context.workspace, path)
        real.parent.mkdir(parents=True, exist_ok=True)
        with _folder_locked(real.parent):
            _replace(context, real, _old_bytes(real, path) if real.exists() else None, content.encode())
    return {"path": real.relative_to(context.workspace.root).as_posix()}


@tool(effect="write")
def edit_file(context: StepContext, path: str, old: str, new: str) -> Written:
    """Replace the one exact match of old with new in a file."""
    with file_errors(path):
        real = writable_file(context.workspace, path)
        require_file(context.workspace, real, path)
        with _folder_locked(real.parent):
            before = _old_bytes(real, path)
            # Plain UTF-8 keeps a BOM as a character, so it is written back.
            _replace(context, real, before, with_edit(before.decode(), old, new, path).encode())
    return {"path": real.relative_to(context.workspace.root).as_posix()}


def with_edit(text: str, old: str, new: str, path: str) -> str:
    if not old:
        raise ToolError(f"old is empty. Give the text to replace in {path}, or use write_file.")
    pattern = r"(?:\r\n|(?<!\r)\n)".join(re.escape(line) for line in re.split(r"\r?\n", old))
    # The lookahead counts matches that overlap.
    spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
    if not spans:
        raise ToolError(f"{path} does not contain old. {_closest_line(text, old)}")
    if len(spans) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _ in spans[:10])
        raise ToolError(
            f"{path} contains old {len(spans)} times (lines {lines}). Add nearby text so that it is unique."
        )
    start, end = spans[0]
    if text.count("\r\n") * 2 > text.count("\n"):
        new = re.sub(r"\r?\n", "\r\n", new)
    return text[:start] + new + text[end:]


def _closest_line(text: str, old: str) -> str:
    lines = text.splitlines()
    missing = next((line for line in old.splitlines() if line not in text), old)
    stripped = [line.strip()[:200] for line in lines[:20_000]]
    if close := get_close_matches(missing.strip()[:200], stripped, n=1):
        index = stripped.index(close[0])
        return f"Line {index + 1} is the closest: {lines[index][:200]!r}. Copy the text exactly, with its spaces."
    return "Read the file, and copy the text exactly."


def _old_bytes(real: Path, path: str) -> bytes:
    if real.stat().st_size > MAX_EDIT_BYTES:
        raise ToolError(f"{path} is larger than {MAX_EDIT_BYTES:,} bytes, too large to keep for undo. Use the shell.")
    return real.read_bytes()


@contextmanager
def _folder_locked(folder: Path) -> Iterator[None]:
    """Steps run side by side, and two edits of one file must both last. The file itself is replaced, so lock above."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems have no such locks.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _replace(context: StepContext, real: Path, before: bytes | None, after: bytes) -> None:
    """A reader, or a crash, meets the old file or the new one, never a part."""
    context.record_edit(real, before, after)
    draft = real.with_name(f".forethought-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if before is not None:
                shutil.copymode(real, draft)
            file.write(after)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)
