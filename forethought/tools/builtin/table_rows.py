"""The rows of a CSV file or a spreadsheet, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from forethought.errors import ToolError

SAMPLE_ROWS = 100
MAX_CELL_CHARACTERS = 2_000_000
NUMBER = re.compile(r"[+-]?\d[\d.,]*")
TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]
    follows_gap: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        """The number of cells up to the last that holds something."""
        return max((index for index, cell in enumerate(self.cells, start=1) if cell), default=0)


def find_delimiter(file: Path) -> str:
    """The delimiter that splits most of the first rows alike. Sniffers are misled by titles and decimal commas."""
    with file.open(encoding="utf-8-sig", newline="") as text:
        lines = list(islice((line for line in text if line.strip()), SAMPLE_ROWS))
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\r\n"))):
        return declared[1]

    def agreement(delimiter: str) -> int:
        try:
            widths = [len(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        except csv.Error:
            return 0
        split = Counter(width for width in widths if width > 1)
        return split.total() + max(split.values()) if split.total() * 2 >= len(widths) > 0 else 0

    # A tie goes to the rarer character, since commas are also found inside values.
    best = max("\t;,|", key=agreement)
    return best if agreement(best) else "\t" if file.suffix.lower() == ".tsv" else ","


def csv_rows(file: Path, path: str, delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with file.open(encoding="utf-8-sig", newline="") as text:
        # Strict, because an unclosed quote would otherwise swallow the rows after it.
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if line == 1 and "\0" in "".join(cells):
                    raise ToolError(f"{path} is not UTF-8 text. If it is text, save it as UTF-8.")
                if not (line == 1 and cells and cells[0].startswith("sep=")):
                    yield Row(line, [cell.strip() for cell in cells])
                line = reader.line_num + 1
        except csv.Error as error:
            raise ToolError(
                f'{path}, line {line}: {error}. Close each quote, and write a quote inside as "".'
            ) from None


def sheet_rows(file: Path, path: str, sheet: str | None, notes: list[str]) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with file.open("rb") as content, CalamineWorkbook.from_filelike(content) as book:
            if sheet is None:
                shown = (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
                sheet = next((name for name in shown if book.get_sheet_by_name(name).height), book.sheet_names[0])
                if others := ", ".join(name for name in book.sheet_names if name != sheet):
                    notes.append(f'{path}: read sheet "{sheet}". For another ({others}), use the path {path}#SHEET.')
            if sheet not in book.sheet_names:
                raise ToolError(f'{path} has no sheet "{sheet}". Its sheets are: {", ".join(book.sheet_names)}.')
            found = book.get_sheet_by_name(sheet)
            for line, values in enumerate(found.to_python(), start=(found.start or (0, 0))[0] + 1):
                yield Row(line, [_cell_text(value) for value in values])
    except CalamineError as error:
        raise ToolError(f"{path} cannot be read as a spreadsheet: {error}. Save it again as .xlsx or .csv.") from None


def _cell_text(value: object) -> str:
    # A spreadsheet stores every number as a float.
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value).strip()


def header_and_records(rows: Iterator[Row], path: str, notes: list[str]) -> tuple[list[str], Iterator[list[str]]]:
    """The column names and the data. Whatever else the file holds is left out, and named in the notes."""
    rows = _without_gaps(rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise ToolError(f"{path} is empty. A table needs a header row.")
    index = _header_index(sample)
    header = sample[index]
    if index:
        notes.append(f"{path}: took line {header.line} as the header, and skipped the text above it.")
    if any(NUMBER.fullmatch(cell) for cell in header.cells):
        notes.append(f"{path}: took line {header.line} as the header, though it holds numbers. Is the header missing?")
    # An empty margin on the left or right is no column.
    used = [place for place in range(len(header.cells)) if any(any(row.cells[place : place + 1]) for row in sample)]
    first, end = used[0], used[-1] + 1
    records = _records(chain(sample[index + 1 :], rows), header, first, end, path, notes)
    return _column_names(header.cells[first:end]), records


def _without_gaps(rows: Iterator[Row]) -> Iterator[Row]:
    gap = False
    for row in rows:
        if any(row.cells):
            yield Row(row.line, row.cells, follows_gap=True) if gap else row
        gap = not any(row.cells)


def _header_index(sample: list[Row]) -> int:
    """The header is the first row that is as wide as the data; a title is narrower."""
    widths = Counter(row.extent for row in sample)
    usual = max(widths, key=lambda width: (widths[width], width))
    index = next(index for index, row in enumerate(sample) if row.extent >= usual)
    if index and not sample[index].follows_gap:
        # Numbers under a row of names are data, even if that row is too short.
        numbers = [bool(NUMBER.fullmatch(cell)) for cell in sample[index].filled]
        if all(numbers) or (any(numbers) and len(sample[index - 1].filled) > 1):
            return index - 1
    return index


def _column_names(cells: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for place, cell in enumerate(cells, start=1):
        name = " ".join(cell.split()) or f"column{place}"
        while name.lower() in names:
            name += f"_{place}"
        names[name.lower()] = name
    return list(names.values())


def _records(
    rows: Iterator[Row], header: Row, first: int, end: int, path: str, notes: list[str]
) -> Iterator[list[str]]:
    short_lines = []
    for row in _without_footer(rows, end - first, path, notes):
        cells = row.cells
        if any(cells[end:]) or any(cells[:first]):
            raise ToolError(
                f"{path}, line {row.line}: the row has {row.extent} cells, but the header on line {header.line} has "
                f"{end}. Name every column, and put quotes around a value that holds the delimiter."
            )
        if cells == header.cells and end - first > 1:
            notes.append(f"{path}: skipped line {row.line}, which repeats the header.")
            continue
        if len(cells) < end:
            short_lines.append(row.line)
        yield cells[first:end] + [""] * (end - max(len(cells), first))
    if short_lines:
        notes.append(f"{path}: {len(short_lines)} rows, from line {short_lines[0]}, end early; the rest is null.")


def _without_footer(rows: Iterator[Row], width: int, path: str, notes: list[str]) -> Iterator[Row]:
    """Hold back what looks like a total or a footnote, and drop it if no data follows."""
    held: list[Row] = []
    for row in rows:
        label = next(filter(None, row.cells))
        is_apart = row.follows_gap or len(row.cells) == 1 or bool(held)
        is_remark = is_apart and len(row.filled) == 1 and not NUMBER.fullmatch(label)
        if width > 1 and (is_remark or TOTAL.fullmatch(label)):
            held.append(row)
            continue
        yield from held
        held.clear()
        yield row
    for row in held:
        notes.append(f"{path}: skipped line {row.line} as a total or footnote: {', '.join(row.filled)[:80]}")
