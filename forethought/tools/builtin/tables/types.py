"""Gives each column of a file its type, by that column's own cells."""

import json

from forethought.tools.builtin.tables.columns import MISSING, Column, Reading, literal, trimmed
from forethought.tools.builtin.tables.dates import as_date
from forethought.tools.builtin.tables.notes import shown
from forethought.tools.builtin.tables.numbers import as_number
from forethought.tools.builtin.tables.rows import BOOLEAN, DURATION, MOMENT, NESTED, TEXT, TIME

EMPTY = Reading("NULL", "NULL")
OWN_TYPES = {BOOLEAN: "BOOLEAN", TIME: "TIME", DURATION: "INTERVAL"}
NULL_WORDS = ("NA", "N/A", "#N/A", "NULL")
# An object with a longer list of keys is a map, whose keys are data.
MAX_STRUCTURE_CHARACTERS = 10_000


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
    if reading is None and len(tags) > 1 and len(notes) == before:
        odd = min(column.present, key=lambda sample: (sample.tag != TEXT, sample.count))
        column.note(f"is text, since its cells are of several types: see {shown(odd.written)}. Use TRY_CAST.")
    signs = [sample for sample in column.samples if sample.is_absent and sample.value.lower() not in MISSING]
    if reading and signs:
        column.note(f"{shown(signs[0].value)} is read as null. {column.notes.as_text} has it as written.")
    return reading


def _nested(column: Column) -> Reading:
    import duckdb

    value = f"CAST({column.value} AS JSON)"
    structure = column.database.execute(f"SELECT json_group_structure({value}) FROM {column.table}").fetchall()[0][0]
    # Unsigned numbers fail at the first subtraction.
    structure = (
        json.dumps(json.loads(structure)).replace(': "UBIGINT"', ': "BIGINT"').replace('["UBIGINT"', '["BIGINT"')
    )
    sql = f"json_transform_strict({value}, {literal(structure)})"
    try:
        if len(structure) <= MAX_STRUCTURE_CHARACTERS:
            kind = str(column.database.sql(f"SELECT {sql} FROM {column.table}").types[0])
            if '"JSON"' in structure:
                column.note("its nested values are of several types, so some are JSON text. Use ->> to read them.")
            return Reading(kind, sql)
    except (duckdb.BinderException, duckdb.InvalidInputException):
        pass
    column.note("is JSON text, since its objects have no common form. Use ->> to read them.")
    return Reading("JSON", value)


def _as_text(column: Column, markers: set[str], keeps_spaces: bool) -> Reading:
    """`markers` are what stands for a missing value in the file's numbers and dates."""
    sql = column.written
    if not keeps_spaces:
        # Text that looks the same must match: macOS stores accents apart, and web pages have no-break spaces.
        tidy = f"nullif(nfc_normalize(replace({trimmed(sql)}, chr(160), ' ')), '')"
        if untidy := column.first(rf"regexp_matches({sql}, '^\s|\s$|[^\x00-\x7f]') AND {tidy} IS DISTINCT FROM {sql}"):
            column.note(
                f"spaces or accents were tidied, as in {shown(untidy)}. {column.notes.as_text} has it as written."
            )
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
    if words:
        sql = f"CASE WHEN {sql} NOT IN ({', '.join(map(literal, words))}) THEN {sql} END"
    return Reading("VARCHAR", sql)
