"""Changes to files as a unified diff. What `patch` cannot apply is said in a line of its own, which it skips."""

import difflib
import io
import os
from collections.abc import Callable, Iterator

from forethought.storage.edits import FileChange
from forethought.storage.file_versions import Version, is_same
from forethought.text.decoding import decode

# difflib's time grows with the square of a file's size.
MOST_BYTES = 2_000_000
_ESCAPES = {ord("\t"): r"\t", ord("\n"): r"\n", ord('"'): r"\"", ord("\\"): r"\\"}


def unified_diff(name: str, old: str | None, new: str | None) -> str:
    source, target = (
        "/dev/null" if text is None else _header(f"{side}/{name}") for side, text in (("a", old), ("b", new))
    )
    # str.splitlines would also cut at a form feed or a lone CR, which `patch` does not.
    old_lines, new_lines = (io.StringIO(text or "", newline="\n").readlines() for text in (old, new))
    lines = difflib.unified_diff(old_lines, new_lines, source, target)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def diff_of(
    changes: dict[str, FileChange], content: Callable[[Version], bytes], is_secret: Callable[[str], bool]
) -> str:
    holders = {path.rpartition("/")[0] for path in changes}
    parts: list[str] = []
    for path, change in changes.items():
        old, new, name = change.before, change.after, quoted(path)
        if is_same(old, new) or not all(version.is_kept for version in (old, new) if version):
            continue
        pairs = [(old, None), (None, new)] if old and new and old.kind != new.kind else [(old, new)]
        for old, new in pairs:
            kind, what = (old or new or Version("")).kind, "changed" if old and new else "deleted" if old else "created"
            if old and new and None not in (old.mode, new.mode) and old.mode != new.mode:
                parts.append(f"The mode of {name} changed from {old.mode:o} to {new.mode:o}.\n")
            if old and new and old.digest == new.digest:
                continue
            if kind == "folder":
                parts += [f"Folder {name} was {what}.\n"] * (path not in holders)
            elif kind == "link":
                targets = " and now to ".join(quoted(os.fsdecode(content(one))) for one in (old, new) if one)
                parts.append(f"Link {name}, to {targets}, was {what}.\n")
            elif is_secret(path):
                parts.append(f"File {name} was {what}. It may hold secrets, so it is not shown.\n")
            else:
                parts += _of_file(path, old and content(old), new and content(new), what, change.by_tools)
    return "".join(parts)


def quoted(name: str) -> str:
    """As git and `patch` spell a name with odd characters."""
    if name.isprintable() and not {'"', "\\"} & set(name):
        return name
    letters = (_ESCAPES.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in os.fsencode(name))
    return f'"{"".join(letters)}"'


def _header(name: str) -> str:
    """`patch` ends a name at a space, unless a tab follows it."""
    return quoted(name) + "\t" * (" " in name)


def _of_file(path: str, old: bytes | None, new: bytes | None, what: str, by_tools: bool) -> Iterator[str]:
    versions = [data for data in (old, new) if data is not None]
    if not any(versions):
        yield f"Empty file {quoted(path)} was {what}.\n"
    elif not by_tools and max(map(len, versions)) > MOST_BYTES:
        yield f"File {quoted(path)} was {what}. It is too large for a diff.\n"
    elif None in (texts := {data: _text(data) for data in versions}).values():
        yield f"Binary file {quoted(path)} was {what}.\n"
    else:
        diff = unified_diff(path, *(None if data is None else texts[data] for data in (old, new)))
        yield diff or f"The encoding of {quoted(path)} was changed.\n"


def _text(data: bytes) -> str | None:
    """A BOM stays, since `patch` must find the first line as it is."""
    read = decode(data)
    return "\ufeff" * bool(read.bom) + read.text if read else None
