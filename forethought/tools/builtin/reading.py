"""Listing, reading and searching the workspace's files."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.tools.base import StepContext
from forethought.tools.builtin.access import file_errors, is_secret, media_bytes, readable_file
from forethought.tools.builtin.finding import find_files
from forethought.tools.functions import tool
from forethought.tools.media import media_type_of
from forethought.tools.threads import run_in_daemon_thread

MAX_READ_BYTES = 200_000_000
MAX_MATCHES = 200
MATCH_CHARACTERS = 300
LINE_SECONDS = 2
MOST_SIMILAR = 5
MOST_LINES_COMPARED = 200_000


class Listing(TypedDict):
    files: list[str]


class FileText(TypedDict):
    text: str
    total_lines: int


class Match(TypedDict):
    path: str
    line: int
    text: str


class Matches(TypedDict):
    matches: list[Match]
    truncated: bool
    # Only where nothing matches.
    similar: NotRequired[list[Match]]


@tool(effect="read")
def list_files(context: StepContext, pattern: str = "**/*") -> Listing:
    """List files by glob: *.md is the top folder, **/*.md is every folder."""
    with file_errors(pattern):
        return {"files": find_files(context.workspace, pattern)}


@tool(effect="read")
async def read_file(
    context: StepContext, path: str, start_line: int | None = None, end_line: int | None = None, numbered: bool = False
) -> FileText:
    """Read a text file, or a range of its lines."""
    text = None
    if (media_type := media_type_of(path)) and context.read_media:
        content = await run_in_daemon_thread(partial(media_bytes, context.workspace, path, context.approved))
        text = await context.read_media(path, media_type, content)
    return await run_in_daemon_thread(partial(_read_range, context, path, text, start_line, end_line, numbered))


def _read_range(
    context: StepContext, path: str, text: str | None, start_line: int | None, end_line: int | None, numbered: bool
) -> FileText:
    first = max(start_line or 1, 1)
    if (start_line or 0) < 0 or (end_line is not None and end_line < first):
        raise ToolError(f"Lines {start_line or 1} to {end_line or 'the end'} are no range. Lines count up from 1.")
    kept, size, number = [], 0, 0
    with file_errors(path):
        real = readable_file(context.workspace, path, context.approved)
        for number, line in _lines(real, path) if text is None else enumerate(io.StringIO(text), start=1):
            if number >= first and (end_line is None or number <= end_line):
                kept.append(f"{number}\t{line}" if numbered else line)
                size += len(line)
            if size > context.result_bytes:
                raise ToolError(
                    f"{path} is longer than the limit of {context.result_bytes:,} bytes for a result. "
                    "Read a part of it with start_line and end_line, or use search_files."
                )
    if first > max(number, 1):
        raise ToolError(f"{path} has {number} lines, so there is no line {first}.")
    return {"text": "".join(kept), "total_lines": number}


@tool(effect="read")
def search_files(context: StepContext, pattern: str, glob: str = "**/*") -> Matches:
    """Find the lines in files that match a regular expression. Use it when the file is not known."""
    # Unlike `re`, this can time out, and lets other steps run meanwhile.
    import regex

    try:
        expression = regex.compile(pattern)
    except regex.error as error:
        raise ToolError(
            f"{pattern!r} is not a regular expression: {error}. Put \\ before a literal ( [ * or +."
        ) from None
    matches: list[Match] = []
    for path, number, line in _searchable_lines(context, glob):
        try:
            found = expression.search(line, timeout=LINE_SECONDS, concurrent=True)
        except TimeoutError:
            raise ToolError(f"{pattern!r} takes too long on {path}, line {number}. Use a simpler pattern.") from None
        if found:
            if len(matches) == MAX_MATCHES:
                return {"matches": matches, "truncated": True}
            start = 0 if len(line) <= MATCH_CHARACTERS else max(found.start() - MATCH_CHARACTERS // 3, 0)
            matches.append({"path": path, "line": number, "text": line[start : start + MATCH_CHARACTERS]})
    if not matches and (similar := _lines_with_words_of(pattern, context)):
        return {"matches": [], "truncated": False, "similar": similar}
    return {"matches": matches, "truncated": False}


def _lines_with_words_of(pattern: str, context: StepContext) -> list[Match]:
    """A phrase is often a guess at the wording, and the glob at the place. These lines have half of its words."""
    stems = {word[:5] for word in re.findall(r"[^\W\d_]{4,}", pattern.lower())}
    lines = islice(_searchable_lines(context, "**/*"), MOST_LINES_COMPARED) if stems else ()
    scored = (
        (sum(stem in line[:MATCH_CHARACTERS].lower() for stem in stems), path, n, line) for path, n, line in lines
    )
    best = nlargest(MOST_SIMILAR, (row for row in scored if 2 * row[0] >= len(stems)), key=itemgetter(0))
    return [{"path": path, "line": number, "text": line[:MATCH_CHARACTERS]} for _, path, number, line in best]


def _searchable_lines(context: StepContext, glob: str) -> Iterator[tuple[str, int, str]]:
    workspace = context.workspace
    with file_errors(glob):
        paths = find_files(workspace, glob)
    for path in paths:
        real = workspace.resolve(path)
        if is_secret(workspace, path, real):
            continue
        # Binary, huge and unreadable files are passed over.
        with suppress(OSError, ToolError):
            for number, line in _lines(real, path, errors="replace"):
                yield path, number, line.rstrip("\r\n")


def _lines(real: Path, path: str, errors: str = "strict") -> Iterator[tuple[int, str]]:
    if real.stat().st_size > MAX_READ_BYTES:
        raise ToolError(f"{path} is larger than {MAX_READ_BYTES:,} bytes. Use query_table, or a shell command.")
    with real.open(encoding="utf-8-sig", errors=errors, newline="") as file:
        for number, line in enumerate(file, start=1):
            if "\0" in line:
                raise ToolError(f"{path} is not UTF-8 text. If it is text, save it as UTF-8.")
            yield number, line
