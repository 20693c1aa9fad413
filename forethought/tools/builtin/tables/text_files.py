"""The rows of CSV and JSON files."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from forethought.errors import ToolError
from forethought.text.decoding import NOT_TEXT, Decoded, decode
from forethought.tools.builtin.tables.layout import COMMENT, SAMPLE_ROWS
from forethought.tools.builtin.tables.notes import Notes, shown
from forethought.tools.builtin.tables.rows import BOOLEAN, NESTED, NUMBER, TEXT, Row, fits_a_float

MAX_CELL_CHARACTERS = 2_000_000
DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[\r\n]*')
BLANKS = re.compile(r"\s*")


def _decoded(file: Path, notes: Notes) -> Decoded:
    decoded = decode(file.read_bytes())
    if decoded is None:
        raise ToolError(f"{notes.path} {NOT_TEXT}.")
    if decoded.is_assumed:
        notes.add("is not UTF-8, so it was read as Windows-1252. If letters look wrong, save it as UTF-8.")
    return decoded


class CsvFile:
    def __init__(self, file: Path, notes: Notes) -> None:
        # The text is not kept, so that a large file is not held in memory while its rows are read.
        decoded = _decoded(file, notes)
        self.file, self.path, self.codec, self.start = file, notes.path, decoded.codec, len(decoded.bom)
        with self._open() as text:
            lines = list(islice((line for line in text if line.strip() and not COMMENT.match(line)), SAMPLE_ROWS))
        declared = DECLARED_DELIMITER.fullmatch(lines[0]) if lines else None
        self.delimiter = declared[1] if declared else _delimiter(lines, "\t" if file.suffix.lower() == ".tsv" else ",")
        spaced = [line for line in lines if f"{self.delimiter} " in line]
        self.is_spaced = len(spaced) == len(lines) or any(f'{self.delimiter} "' in line for line in spaced)

    def _open(self) -> TextIO:
        content = self.file.open("rb")
        content.seek(self.start)
        return TextIOWrapper(content, self.codec, newline="")

    def rows(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        with self._open() as text:
            start, content = 1, text.readline()
            while content and (COMMENT.match(content) or DECLARED_DELIMITER.fullmatch(content)):
                if COMMENT.match(content):
                    # Read alone, since a comment need not close its quotes.
                    yield Row(start, next(csv.reader([content.rstrip()], delimiter=self.delimiter)))
                start, content = start + 1, text.readline()
            # Strict, because an unclosed quote would otherwise swallow the rows after it.
            lines = chain([content], text)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_spaced, strict=True)
            line = start
            try:
                for cells in reader:
                    yield Row(line, cells)
                    line = start + reader.line_num
            except csv.Error as error:
                advice = 'Close each quote, and write a quote inside as "".'
                raise ToolError(f"{self.path}, line {line}: {error}. {advice}") from None


def _delimiter(lines: list[str], default: str) -> str:
    """The delimiter that splits most of the first rows alike. Sniffers are misled by titles and decimal commas."""

    def agreement(delimiter: str) -> int:
        try:
            widths = [len(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        except csv.Error:
            return 0
        split = Counter(width for width in widths if width > 1)
        return split.total() + max(split.values()) if split.total() * 2 >= len(widths) > 0 else 0

    # A tie goes to the rarer character, since commas are also found inside values.
    best = max("\t;,|", key=agreement)
    return best if agreement(best) else default


def json_records(file: Path, notes: Notes) -> tuple[Collection[str], Iterator[Row]]:
    """The keys and the tagged values of the objects in an array or in JSON Lines. The keys grow as rows are read."""
    text = _decoded(file, notes).text

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            notes.add(f"an object has the key {shown(key)} twice, and only its last value is read.")
        return record

    exact = json.JSONDecoder(object_pairs_hook=checked, parse_int=_exact_integer, parse_float=_exact_float)

    def as_text(number: "_LongNumber") -> str:
        notes.add("a nested number with too many digits for SQL is kept as text.")
        return number.digits

    nested = json.JSONEncoder(ensure_ascii=False, default=as_text)

    def cell(value: Any) -> str:
        kind = type(value)
        if kind is str:
            return f"{TEXT}{value}"
        if kind is bool:
            return BOOLEAN + ("true" if value else "false")
        if kind is list or kind is dict:
            return NESTED + nested.encode(value)
        # NaN is how Python and pandas write a missing number.
        return "" if value is None or value != value else f"{NUMBER}{value}"

    def rows() -> Iterator[Row]:
        for number, record in enumerate(_objects(text, exact, notes.path), start=1):
            keys.update(dict.fromkeys(record))
            yield Row(number, [cell(record.get(key)) for key in keys])
        if not keys:
            raise ToolError(f"{notes.path} is empty. A table needs an object with a key.")

    keys: dict[str, None] = {}
    return keys.keys(), rows()


class _LongNumber:
    """A number that neither a BIGINT nor a DOUBLE holds."""

    def __init__(self, digits: str) -> None:
        self.digits = digits

    def __str__(self) -> str:
        return self.digits


def _exact_integer(digits: str) -> int | _LongNumber:
    return int(digits) if len(digits) < 19 or abs(int(digits)) < 2**63 else _LongNumber(digits)


def _exact_float(digits: str) -> float | _LongNumber:
    number = float(digits)
    return number if repr(number) == digits or fits_a_float(digits) else _LongNumber(digits)


def _objects(text: str, decoder: json.JSONDecoder, path: str) -> Iterator[dict[str, Any]]:
    """One at a time, since a whole array as Python's objects takes ten times the file's size."""

    def after_blanks(place: int) -> int:
        return blanks.end() if (blanks := BLANKS.match(text, place)) else place

    place, in_array = after_blanks(0), False
    try:
        while place < len(text) or in_array:
            if text.startswith("]" if in_array else "[", place):
                place, in_array = after_blanks(place + 1), not in_array
                continue
            value, place = decoder.raw_decode(text, place)
            yield value if isinstance(value, dict) else {"json": value}
            place = after_blanks(place)
            if in_array and text.startswith(",", place):
                place = after_blanks(place + 1)
            elif in_array and not text.startswith("]", place):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, place)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise ToolError(f"{path} cannot be read as JSON: {error}.") from None
