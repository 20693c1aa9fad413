"""Finds the header and the data among a file's rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice

from forethought.errors import ToolError
from forethought.text.display import listed
from forethought.tools.builtin.tables.notes import Notes, lines_at, shown
from forethought.tools.builtin.tables.rows import Row

SAMPLE_ROWS = 100
# "#,name" and "#id,name" are headers.
COMMENT = re.compile(r"#( |#|\s*$)")
NUMBER = re.compile(r"[+-]?\.?\d[\d.,]*")
DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}([ T].*)?")


def header_and_records(rows: Iterator[Row], keeps_all: bool, notes: Notes) -> tuple[list[str], Iterator[Row]]:
    """The headings and the data. Whatever else the file holds is left out, and named in the notes."""
    rows = _without_gaps(rows)
    sample: list[Row] = []
    for row in rows:
        sample.append(row)
        if not _is_comment(row):
            break
    sample += islice(rows, SAMPLE_ROWS)
    if not sample:
        raise ToolError(f"{notes.path} is empty. A table needs a header row.")
    index = _header_index(sample)
    header = sample[index]
    body = sample[index + 1 :]
    kinds = [(place, kind) for place in range(len(header.cells)) if (kind := _kind(_cell(header, place)))]
    like_data = {kind for place, kind in kinds if not body or any(_kind(_cell(row, place)) == kind for row in body)}
    # Years and sizes head columns of numbers, but no date heads a column of dates.
    if body and any(kind == _kind(_cell(body[0], place)) == "date" for place, kind in kinds):
        above = ", and the text above it is skipped" if index else ""
        notes.add(f"has no header, so its columns are column1, column2 and so on. Line {header.line} is data{above}.")
        header = Row(header.line, [f"column{place}" for place, _ in enumerate(header.cells, start=1)])
        sample, index, like_data = [header, *sample[index:]], 0, set()
    if index:
        notes.add(f"took line {header.line} as the header, and skipped the text above it.")
    if like_data:
        notes.add(f"took line {header.line} as the header, though it holds numbers or dates. Is the header missing?")
    # An empty margin on the left or right is no column.
    used = [place for place in range(len(header.cells)) if any(_cell(row, place) for row in sample[index:])]
    first, end = used[0], used[-1] + 1
    names = [cell.strip() for cell in header.cells[first:end]]
    if index and not header.follows_gap and len(set(names)) < len(names) and len(sample[index - 1].filled) > 1:
        names = _with_groups(names, [_cell(sample[index - 1], place) for place in range(first, end)])
    if not all(names[1:]) and any(_cell(row, first + names.index("", 1)) for row in sample[index:]):
        notes.add(f"took line {header.line} as the header, though it leaves a column unnamed. Is it a title?")
    data: Iterator[Row] = chain(sample[index + 1 :], rows)
    if end - first > 1 and not keeps_all:
        data = _without_remarks(data, header, notes)
    return names, _records(data, header, first, end, notes)


def column_names(cells: Iterable[str], notes: Notes) -> list[str]:
    names: dict[str, str] = {}
    renamed = []
    for place, cell in enumerate(cells, start=1):
        name = wanted = " ".join(cell.split()) or f"column{place}"
        while name.lower() in names:
            name += f"_{place}"
        names[name.lower()] = name
        if name != wanted:
            renamed.append(shown(name))
    if renamed:
        notes.add(f"columns share a name, so the later ones are called {listed(renamed)}.")
    return list(names.values())


def _cell(row: Row, place: int) -> str:
    return row.cells[place].strip() if place < len(row.cells) else ""


def _kind(cell: str) -> str | None:
    return "date" if DATE.fullmatch(cell) else "number" if NUMBER.fullmatch(cell) else None


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#") and bool(COMMENT.match(",".join(row.filled)))


def _is_remark(row: Row) -> bool:
    return len(row.filled) == 1 and not _kind(row.filled[0])


def _without_gaps(rows: Iterator[Row]) -> Iterator[Row]:
    gap = False
    for row in rows:
        row.follows_gap, gap = gap, not any(map(str.strip, row.cells))
        if not gap:
            yield row


def _header_index(sample: list[Row]) -> int:
    start = next((index for index, row in enumerate(sample) if not _is_comment(row)), len(sample) - 1)
    start += _details_above(sample[start:])
    widths = Counter(row.extent for row in sample[start:])
    usual = max(widths, key=lambda width: (widths[width], width))
    # A header is as wide as the data, and a title is narrower.
    index = next(index for index in range(start, len(sample)) if sample[index].extent >= usual)
    if index and not sample[index].follows_gap:
        # Values under a row of names are data, even if that row is too short or begins as a comment does.
        above, values = sample[index - 1], [bool(_kind(cell)) for cell in sample[index].filled]
        if any(values) and (above.extent == usual if _is_comment(above) else all(values) or len(above.filled) > 1):
            return index - 1
    return _below_wide_title(sample, index)


def _details_above(rows: list[Row]) -> int:
    """How many rows such as "Account: 123" stand apart above a wider table. They may outnumber its rows."""
    count = next((index for index, row in enumerate(rows[:-1]) if len(row.filled) > 2), 0)
    names, above = rows[count], rows[:count]
    is_header = names.follows_gap and all(row.extent < names.extent for row in above)
    are_data = all(_kind(_cell(row, 1)) == "number" for row in above[1:])
    return count if is_header and not are_data and not any(map(_kind, names.filled)) else 0


def _below_wide_title(sample: list[Row], index: int) -> int:
    """A title as wide as the data shows by its holes, and by a full row of names between it and the first values."""
    body = sample[index + 1 :]
    places = [place for place in range(len(sample[index].cells)) if any(_cell(row, place) for row in body)]
    later = body[len(body) // 2 :]
    kinds = {place: Counter(_kind(_cell(row, place)) for row in later).most_common(1)[0][0] for place in places}
    for below, row in enumerate(body[:-1], start=index + 1):
        if any(kind and _kind(_cell(row, place)) == kind for place, kind in kinds.items()):
            break
        names, above = [_cell(row, place) for place in places], sample[index:below]
        if not all(names) or any(map(_kind, names)):
            continue
        holes = min(len(places) - len(set(title.filled)) for title in above)
        if not any(kinds.values()):
            # Nothing tells names from data here, and a header may well leave one column unnamed.
            cells = sample[index].cells
            is_title = row.follows_gap or holes > 1 or re.search(r"\d", "".join(cells))
            return below if holes > 0 and cells[0].strip() and is_title else index
        are_details = len(above) > 1 or above[0].filled[0].endswith(":") or any(map(_kind, above[0].filled))
        is_dated = len(above) == 1 and "date" in map(_kind, above[0].filled) and "date" in kinds.values()
        if holes > 0 or is_dated or (are_details and row.follows_gap):
            return below
    return index


def _with_groups(names: list[str], groups: list[str]) -> list[str]:
    """Names that repeat are told apart by the row of groups above them."""
    spread = list(accumulate(groups, _or_left))
    return [name if group == name else f"{group} {name}" for group, name in zip(spread, names, strict=True)]


def _or_left(left: str, group: str) -> str:
    return group or left


def _without_remarks(rows: Iterator[Row], header: Row, notes: Notes) -> Iterator[Row]:
    """Leave out comments and repeats of the header. Hold back what looks like a footnote, until data follows."""
    held: list[Row] = []
    comments, repeats = [], []
    for row in rows:
        cells = row.cells
        if cells == header.cells:
            repeats.append(row.line)
        elif cells[0].startswith("#") and (len(cells) == 1 or (_is_comment(row) and len(cells) != len(header.cells))):
            comments.append(row.line)
        elif (held or row.follows_gap or (len(cells) == 1 and not cells[0].isalnum())) and _is_remark(row):
            held.append(row)
        else:
            if held:
                yield from held
                held.clear()
            yield row
    footnotes = [row.line for row in held]
    footnote = f"a footnote ({shown(held[0].filled[0])})" if held else ""
    for lines, what in ((comments, "a comment"), (repeats, "a repeat of the header"), (footnotes, footnote)):
        if lines:
            notes.add(f"skipped {lines_at(lines)} as {what}. To keep every row, select from {notes.all_rows}.")


def _records(rows: Iterator[Row], header: Row, first: int, end: int, notes: Notes) -> Iterator[Row]:
    short_lines = []
    for row in rows:
        cells = row.cells
        if first or len(cells) != end:
            if any(map(str.strip, cells[end:] + cells[:first])):
                raise ToolError(
                    f"{notes.path}, line {row.line}: the row has {row.extent} cells, but the header on line "
                    f"{header.line} has {end}. Name every column, and put quotes around a value that holds "
                    "the delimiter."
                )
            if len(cells) < end:
                short_lines.append(row.line)
            row = Row(row.line, cells[first:end] + [""] * (end - max(len(cells), first)))
        yield row
    if short_lines:
        notes.add(f"cells are missing at the end of {lines_at(short_lines)}, and are read as null.")
