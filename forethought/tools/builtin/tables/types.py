"""Gives each column of a file its type, by that column's own cells."""

import json

from forethought.tools.builtin.tables.columns import MISSING, Column, Reading, literal, trimmed
from forethought.tools.builtin.tables.dates import as_date, note_serial_dates
from forethought.tools.builtin.tables.notes import shown
from forethought.tools.builtin.tables.numbers import as_number
from forethought.tools.builtin.tables.rows import BOOLEAN, DURATION, MOMENT, NESTED, TEXT, TIME

EMPTY = Reading("NULL", "NULL")
OWN_TYPES = {BOOLEAN: "BOOLEAN", TIME: "TIME", DURATION: "INTERVAL"}
NULL_WORDS = ("NA", "N/A", "#N/A", "NULL")
# An object with more keys is a map, whose keys are data.
MAX_KEYS = 200


def read_columns(columns: list[Column], keeps_spaces: bool) -> list[Reading]:
    typed = [(column, _typed(column)) for column in columns]
    markers = {sample.value for column, reading in typed if reading for sample in column.samples if sample.is_absent}
    return [reading or _as_text(column, markers, keeps_spaces) for column, reading in typed]


def _typed(column: Column) -> Reading | None:
    if not column.samples:
        return EMPTY
    tags = {sample.tag for sample in column.present}
    notes = column.notes.found
    before = len(notes)
    if tags == {NESTED}:
        reading: Reading | None = _nested(column)
    elif len(tags) == 1 and (kind := OWN_TYPES.get(min(tags))):
        reading = Reading(kind, f"CAST({column.value} AS {kind})")
    elif not tags or column.is_free_text:
        reading = None
    elif not column.is_tagged and column.all_match("(?i)true|false"):
        reading = Reading("BOOLEAN", f"CAST({column.value} AS BOOLEAN)")
    else:
        reading = as_date(column) if tags <= {TEXT, MOMENT} else None
        # One cause is enough.
        if reading is None and len(notes) == before:
            reading = as_number(column)
    if reading and reading.type in ("BIGINT", "DOUBLE"):
        note_serial_dates(column)
    if reading is None and len(tags) > 1 and len(notes) == before:
        odd = min(column.present, key=lambda sample: (sample.tag != TEXT, sample.count))
        column.note(f"is text, since its cells are of several types: see {shown(odd.written)}. Use TRY_CAST.")
    # A format that has an empty cell of its own needs no word for one.
    usual = () if column.is_tagged else MISSING
    signs = [sample for sample in column.samples if sample.is_absent and sample.value.lower() not in usual]
    if reading and signs:
        column.note(f"{shown(signs[0].value)} is read as null. {column.notes.as_text} has it as written.")
    return reading


def _nested(column: Column) -> Reading:
    value = f"CAST({column.value} AS JSON)"
    found = column.database.execute(f"SELECT json_group_structure({value}) FROM {column.table}").fetchall()[0][0]
    structure = json.dumps(_fitted(json.loads(found)))
    if '"JSON"' in structure:
        column.note("nested values that have no common type are JSON text. Use ->> to read them.")
    if '"DOUBLE"' in structure and column.first(rf"regexp_matches({column.value}, '[\[ -]\d{{16,}}[,\]}}]')"):
        column.note(f"a long whole number among decimals may be rounded. {column.notes.as_text} has it whole.")
    sql = f"json_transform({value}, {literal(structure)})"
    return Reading(str(column.database.sql(f"SELECT {sql} FROM {column.table}").types[0]), sql)


def _fitted(structure: object) -> object:
    """The structure of JSON values, as far as SQL's lists and structs can hold it."""
    if isinstance(structure, list):
        return [_fitted(item) for item in structure]
    if isinstance(structure, dict):
        is_struct = len({key.lower() for key in structure if key}) == len(structure) <= MAX_KEYS
        return {key: _fitted(item) for key, item in structure.items()} if structure and is_struct else "JSON"
    # Unsigned numbers fail at the first subtraction.
    return "BIGINT" if structure == "UBIGINT" else structure


def _as_text(column: Column, markers: set[str], keeps_spaces: bool) -> Reading:
    """`markers` are what stands for a missing value in the file's numbers and dates."""
    sql = column.written
    # Text that looks the same must match: macOS stores accents apart, and web pages have no-break spaces.
    spaced = sql if keeps_spaces else f"nullif(replace({trimmed(sql)}, chr(160), ' '), '')"
    tidy = f"nfc_normalize({spaced})"
    differs = rf"regexp_matches({sql}, '^\s|\s$|[^\x00-\x7f]') AND {tidy} IS DISTINCT FROM {sql}"
    is_plain = all(sample.written.isascii() and sample.written == sample.value for sample in column.samples)
    if (column.is_free_text or not is_plain) and (untidy := column.first(differs)):
        column.note(f"spaces or accents were tidied, as in {shown(untidy)}. {column.notes.as_text} has it as written.")
        sql = tidy
    # NA is missing among words such as male and female, but is a name among codes such as NL or EMEA.
    has_codes = column.example("[A-Z]{2}") or (column.values and column.all_match("[A-Z]{2,5}"))
    found = {sample.value for sample in column.samples}
    words = [
        word for word in NULL_WORDS if word in found or (column.is_free_text and column.first(f"{sql} = '{word}'"))
    ]
    words = [word for word in words if (word in markers or not column.is_tagged) and not (word == "NA" and has_codes)]
    if unproven := [word for word in words if word not in markers]:
        column.note(f"{shown(unproven[0])} is read as null. If it is a value, select from {column.notes.as_text}.")
    if found <= set(words):
        # With no type of its own, it fits the same column of a glob's other files.
        return EMPTY
    if words:
        sql = f"CASE WHEN {sql} NOT IN ({', '.join(map(literal, words))}) THEN {sql} END"
    return Reading("VARCHAR", sql)
