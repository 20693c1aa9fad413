"""Listing, reading and searching the workspace's files."""

import io
import mimetypes
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, NotRequired, TypeVar, cast

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.system.threads import run_in_daemon_thread
from forethought.text.decoding import NOT_TEXT, decode
from forethought.text.display import whole_words
from forethought.tools.base import StepContext
from forethought.tools.builtin.access import file_errors, is_secret, media_bytes, readable_file
from forethought.tools.builtin.finding import find_files, notes_on
from forethought.tools.functions import tool
from forethought.tools.media import media_type_of

MAX_READ_BYTES = 200_000_000
MAX_MATCHES = 200
MATCH_CHARACTERS = 300
LINE_SECONDS = 2
MOST_SIMILAR = 5
MOST_LINES_COMPARED = 200_000

# Base64 or a header, perhaps quoted or in a comment.
_OF_A_KEY = re.compile(r"""[\s"'#>*]*+([A-Za-z0-9+/=]*+|(Proc-Type|DEK-Info): \S+)(\\n)?[\s"',+\\]*+""")
_ASSUMED = "Not UTF-8, so read as Windows-1252, which may give wrong letters"
# A media type, or a name that has none.
_SEEMS_TEXT = re.compile(r"^text/|[/.](json|xml|ya?ml|log|md)$")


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


Noted = TypeVar("Noted", Listing, FileText, Matches)


class _Text(NamedTuple):
    lines: Iterable[str]
    is_assumed: bool = False


@tool(effect="read")
def list_files(context: StepContext, pattern: str = "**/*") -> Listing:
    """List files by glob: *.md is the top folder, **/*.md is every folder."""
    notes: list[str] = []
    with file_errors(pattern):
        files = find_files(context.workspace, pattern, notes=notes)
    return _noted(Listing(files=files), notes)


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
        if text is None and real.stat().st_size > MAX_READ_BYTES:
            raise ToolError(f"{path} is larger than {MAX_READ_BYTES:,} bytes. Use query_table, or a shell command.")
        if (read := _text_in(real.read_bytes()) if text is None else _Text(io.StringIO(text))) is None:
            raise ToolError(f"{path} {NOT_TEXT}.")
        for number, line, key_starts in _numbered(read.lines):
            if key_starts and number in (first, (end_line or 0) + 1):
                raise ToolError(f"That range cuts the private key from line {key_starts} on. Take all of it, or none.")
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
    notes = notes_on({_ASSUMED: [path]}) if read.is_assumed else []
    return _noted(FileText(text="".join(kept), total_lines=number), notes)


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
    search, truncated = _Search(context, glob), False
    for path, number, line in search.lines():
        try:
            found = expression.search(line, timeout=LINE_SECONDS, concurrent=True)
        except TimeoutError:
            raise ToolError(f"{pattern!r} takes too long on {path}, line {number}. Use a simpler pattern.") from None
        if found:
            if truncated := len(matches) == MAX_MATCHES:
                search.notes.append(f"The search for {pattern} stopped at {MAX_MATCHES} matches, and there are more.")
                context.cut["matches"] = f"The search stopped at {MAX_MATCHES} matches. Narrow its pattern or its glob."
                break
            start = 0 if len(line) <= MATCH_CHARACTERS else max(found.start() - MATCH_CHARACTERS // 3, 0)
            matches.append({"path": path, "line": number, "text": whole_words(line, start, start + MATCH_CHARACTERS)})
    # Code pages agree on ASCII, so an assumed one cannot hide a match for that.
    if assumed := search.assumed & {match["path"] for match in matches} if pattern.isascii() else search.assumed:
        search.remarks[_ASSUMED] = assumed
    result = Matches(matches=matches, truncated=truncated)
    if not matches and (similar := _lines_with_words_of(pattern, context)):
        result["similar"] = similar
    return _noted(result, [*search.notes, *notes_on(search.remarks)])


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str, int]]:
    """With the first line of the private key that each continues, or 0. Apart from that, it would not be masked."""
    key_starts = 0
    for number, line in enumerate(lines, start=1):
        if key_starts and not _OF_A_KEY.fullmatch(line):
            key_starts = 0
        yield number, line, key_starts
        if "PRIVATE KEY" in line and "-----BEGIN" in line and "-----END" not in line:
            key_starts = number


def _noted(result: Noted, notes: list[str]) -> Noted:
    """Notes are for a reader and seldom there, so the result's schema does not offer them to a plan's references."""
    return cast(Noted, {**result, "notes": notes}) if notes else result


def _lines_with_words_of(pattern: str, context: StepContext) -> list[Match]:
    """A phrase is often a guess at the wording, and the glob at the place. These lines have half of its words."""
    stems = {word[:5] for word in re.findall(r"[^\W\d_]{4,}", pattern.lower())}
    lines = islice(_Search(context, "**/*").lines(), MOST_LINES_COMPARED) if stems else ()
    scored = (
        (sum(stem in line[:MATCH_CHARACTERS].lower() for stem in stems), path, n, line) for path, n, line in lines
    )
    best = nlargest(MOST_SIMILAR, (row for row in scored if 2 * row[0] >= len(stems)), key=itemgetter(0))
    return [
        {"path": path, "line": number, "text": whole_words(line, 0, MATCH_CHARACTERS)} for _, path, number, line in best
    ]


@dataclass
class _Search:
    """The lines of the files that match a glob, and what there is to say about those files."""

    context: StepContext
    glob: str
    notes: list[str] = field(default_factory=list)
    remarks: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    assumed: set[str] = field(default_factory=set)

    def lines(self) -> Iterator[tuple[str, int, str]]:
        workspace = self.context.workspace
        with file_errors(self.glob):
            paths = find_files(workspace, self.glob, notes=self.notes)
        for path in paths:
            real = workspace.resolve(path)
            if not is_secret(workspace, path, real):
                for number, line, key_starts in _numbered(self._lines_of(path, real)):
                    if not key_starts:
                        yield path, number, line.rstrip("\r\n")

    def _lines_of(self, path: str, real: Path) -> Iterable[str]:
        try:
            if real.stat().st_size > MAX_READ_BYTES:
                self.remarks[f"Not searched, because larger than {MAX_READ_BYTES:,} bytes"].add(path)
                return ()
            read = _text_in(data := real.read_bytes())
        except OSError as error:
            self.remarks[f"Not searched, because unreadable ({error.strerror})"].add(path)
            return ()
        if read is None:
            # Nobody expects a picture or a program to be searched.
            if b"\0" not in data or _SEEMS_TEXT.search(mimetypes.guess_type(path)[0] or path):
                self.remarks["Not searched, because not text in UTF-8, UTF-16 or Windows-1252"].add(path)
            return ()
        if read.is_assumed:
            self.assumed.add(path)
        return read.lines


def _text_in(data: bytes) -> _Text | None:
    """The lines come from the bytes one at a time, since as text a big file may take four times the memory."""
    if (decoded := decode(data)) is None:
        return None
    stream = io.BytesIO(data)
    stream.seek(len(decoded.bom))
    return _Text(io.TextIOWrapper(stream, decoded.codec, newline=""), decoded.is_assumed)
