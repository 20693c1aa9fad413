"""The rows of a spreadsheet."""

import re
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from forethought.errors import ToolError
from forethought.text.display import listed
from forethought.tools.builtin.tables.notes import Notes, lines_at, shown
from forethought.tools.builtin.tables.rows import Boolean, Duration, Moment, Number, Row, Time
from forethought.tools.builtin.tables.sheet_markup import Markup, Place, column_letters, read_markup


def sheet_rows(file: Path, sheet: str | None, notes: Notes) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    path = notes.path
    try:
        with file.open("rb") as content, CalamineWorkbook.from_filelike(content) as book:
            if sheet is None:
                visible = (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
                sheet = next((name for name in visible if book.get_sheet_by_name(name).height), book.sheet_names[0])
                if others := ", ".join(name for name in book.sheet_names if name != sheet):
                    notes.add(f'read sheet "{sheet}". For another ({others}), use the path {path}#SHEET.')
            if sheet not in book.sheet_names:
                raise ToolError(f'{path} has no sheet "{sheet}". Its sheets are: {", ".join(book.sheet_names)}.')
            found = book.get_sheet_by_name(sheet)
            grid: list[list[Any]] = found.to_python(skip_empty_area=False)
            merged = found.merged_cell_ranges or []
        markup = read_markup(file, sheet)
    except (CalamineError, BadZipFile, ParseError) as error:
        raise ToolError(f"{path} cannot be read as a spreadsheet: {error}. Save it again as .xlsx or .csv.") from None
    if markup:
        _apply(markup, grid, notes)
    _spread(merged + (markup.merged if markup else []), grid, notes)
    if markup is None and any("" in row[(found.start or (0, 0))[1] :] for row in grid if any(row)):
        notes.add("in this format a cell with an error looks empty. If empty cells matter, save it as .xlsx.")
    return (Row(line, [_cell(value) for value in values]) for line, values in enumerate(grid, start=1))


def _cell(value: object) -> str:
    match value:
        case str():
            return value
        case bool():
            return Boolean("true" if value else "false")
        case date():
            return Moment(value)
        case time():
            return Time(value)
        case timedelta():
            return Duration(f"{value.total_seconds():f} seconds")
        # A spreadsheet stores every number as a float.
        case float() if value.is_integer() and abs(value) < 2**53:
            return Number(int(value))
    return Number(value)


def _apply(markup: Markup, grid: list[list[Any]], notes: Notes) -> None:
    def holds(place: Place) -> bool:
        return place[0] < len(grid) and place[1] < len(grid[place[0]])

    for row, column in filter(holds, [*markup.errors, *markup.uncomputed]):
        grid[row][column] = ""
    if markup.errors:
        error = shown(next(iter(markup.errors.values())))
        notes.add(f"an error such as {error} is read as null, in {_cells(list(markup.errors))}. Mend the formula.")
    if markup.uncomputed:
        advice = "Open the file in a spreadsheet program and save it."
        notes.add(f"a formula with no stored value is read as null, in {_cells(markup.uncomputed)}. {advice}")
    codes = []
    for row, column in filter(holds, markup.masks):
        if isinstance(cell := _cell(grid[row][column]), Number) and cell.isdigit():
            grid[row][column] = _masked(cell, markup.masks[row, column])
            codes.append((row, column))
    if codes:
        example = shown(grid[codes[0][0]][codes[0][1]])
        notes.add(
            f"a number formatted as a code is read as the text {example}, in {_cells(codes)}. CAST gives a number."
        )
    if rows := [row + 1 for row in markup.hidden_rows if row < len(grid) and any(grid[row])]:
        notes.add(f"what is hidden or filtered out is read too: {lines_at(rows, 'row')}. Leave it out with WHERE.")
    if columns := [place for place in markup.hidden_columns if holds((0, place)) and any(row[place] for row in grid)]:
        notes.add(f"hidden columns are read too: {listed([column_letters(place) for place in columns])}.")


def _masked(digits: str, mask: str) -> str:
    """The digits in the places of a format such as 00000-0000."""
    padded = digits.zfill(mask.count("0"))
    extra = len(padded) - mask.count("0")
    places = iter([padded[: extra + 1], *padded[extra + 1 :]])
    return re.sub("0", lambda _: next(places), mask)


def _spread(merged: list[tuple[Place, Place]], grid: list[list[Any]], notes: Notes) -> None:
    """Give a merged cell's value to each cell that it covers."""
    numbers = []
    for (top, left), (bottom, right) in merged:
        if top >= len(grid) or left >= len(grid[top]):
            continue
        value = grid[top][left]
        # A title or a footnote, alone in its row, stays one cell.
        if right > left and sum(cell != "" for cell in grid[top]) == 1:
            continue
        for row in grid[top : bottom + 1]:
            row[left : right + 1] = [value] * len(row[left : right + 1])
        if isinstance(_cell(value), Number):
            numbers.append((top, left))
    if numbers:
        notes.add(
            f"a merged number is repeated in each cell that it covers, at {_cells(numbers)}. Count it once in a sum."
        )


def _cells(places: list[Place]) -> str:
    return listed([f"{column_letters(column)}{row + 1}" for row, column in places])
