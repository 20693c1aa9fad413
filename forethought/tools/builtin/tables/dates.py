"""Reads a column as dates, where its own values show which."""

import re

from forethought.tools.builtin.tables.columns import Column, Reading
from forethought.tools.builtin.tables.notes import shown

CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?( ?[AaPp][Mm])?"
TIME = rf"((T|,? ){CLOCK})?"
CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
ZONED = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
YEAR_FIRST = r"\d{4}([-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)"
NAMED = rf"\d\d?[ -]{MONTH}[ -]\d{{4}}|{MONTH} \d\d?,? \d{{4}}"
LOCAL = r"\d\d?[./-]\d\d?[./-]\d{4}"
# With dashes, as in 10-11-12, a code is as likely as a date. With bare dots, as in 1.2.10, a version is.
LOCAL_SHORT = r"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
NAMED_SHORT = rf"\d\d?[ -]{MONTH}[ -]\d\d"
DATE = rf"({YEAR_FIRST}|{NAMED}|{LOCAL}|{LOCAL_SHORT}|{NAMED_SHORT}){TIME}"
DATE_HEADING = re.compile(r"(?i)(^|[\W_])(date|day|datum|fecha)($|[\W_])")


def as_date(column: Column) -> Reading | None:
    if not column.all_match(DATE):
        _note_near_miss(column)
        return None
    kind = "TIMESTAMP" if column.example(r".*:.*") else "DATE"
    if column.all_match(ISO):
        readings = [f"TRY_CAST({column.value} AS {kind})"]
    elif column.example(rf"({LOCAL}|{LOCAL_SHORT}){TIME}"):
        readings = [_parsed(column, kind, order) for order in ("%d %m", "%m %d")]
    else:
        readings = [_parsed(column, kind, "%d %m")]
    misfits = [column.unconverted(sql) for sql in readings]
    fitting = [sql for sql, misfit in zip(readings, misfits, strict=True) if misfit is None]
    if not fitting:
        examples = " and ".join(shown(misfit) for misfit in dict.fromkeys(misfits) if misfit)
        column.note(f"is text, since no one order of day and month fits all of it: see {examples}. Use try_strptime.")
        return None
    if len(fitting) == 2 and (example := column.first(f"{fitting[0]} <> {fitting[1]}")):
        column.note(f"is text, since {shown(example)} does not show which is the day. Use strptime.")
        return None
    if short := column.example(rf"({LOCAL_SHORT}|{NAMED_SHORT}){TIME}"):
        taken = f"the end of {shown(short)} is taken as a year from 1969 to 2068"
        column.note(f"{taken}. For another reading, use strptime on {column.notes.as_text}.")
    return Reading(kind, fitting[0])


def note_serial_dates(column: Column) -> None:
    """A spreadsheet's dates are saved as counts of days when they lose their format."""
    is_serial = DATE_HEADING.search(column.name) and column.all_match(r"\d{5}(\.\d+)?")
    if is_serial and column.first(f"{column.value} NOT BETWEEN '2' AND '6'") is None:
        advice = "If so, add it to DATE '1899-12-30' as an INTEGER."
        column.note(f"{shown(column.values[0])} is read as a number, but may be a spreadsheet's date. {advice}")


def _parsed(column: Column, kind: str, order: str) -> str:
    """SQL that turns every separator into one space, so that a few formats serve."""
    spaced = rf"regexp_replace({column.value}, '^(\w+)[ ./-](\w+)(?:[./-]|,? )(\d+)(?:T|,? )?', '\1 \2 \3 ')"
    spaced = rf"trim(regexp_replace({spaced}, '(\d)([AaPp][Mm])$', '\1 \2'))"

    def parse(*days: str) -> str:
        times = ["", *(f" {clock}" for clock in CLOCK_FORMATS)] if kind == "TIMESTAMP" else [""]
        return f"try_strptime({spaced}, {[day + time for day in days for time in times]})"

    # %Y would take 24 for the year 24, so each length of year has its own formats.
    year_first, short_year = (f"regexp_matches({spaced}, '{form}')" for form in (r"^\d{4}", r"^\w+ \w+ \d\d\b"))
    return (
        f"CAST(CASE WHEN {year_first} THEN {parse('%Y %m %d')} "
        f"WHEN {short_year} THEN {parse(f'{order} %y', '%d %b %y', '%d %B %y')} "
        f"ELSE {parse(f'{order} %Y', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y')} END AS {kind})"
    )


def _note_near_miss(column: Column) -> None:
    """Text that is in the order of time needs no note."""
    if column.all_match(ZONED):
        offset = rf"regexp_extract({column.value}, '(Z|UTC|[+-]\d\d(:?\d\d)?)$')"
        if other := column.first(f"{offset} <> (SELECT min({offset}) FROM {column.table})"):
            column.note(f"is text, since offsets differ, as in {shown(other)}. To sort it, CAST it to TIMESTAMPTZ.")
    elif column.all_match(r"\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?"):
        if example := column.example(r"\d:.*|.*[Mm]"):
            column.note(f"is text, and times such as {shown(example)} sort wrongly as text. Use strptime.")
    elif column.all_match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?"):
        return
    elif column.mostly_matches(rf"{DATE}.*|\d\d?-\d\d?-\d\d|\d\d?\.? [^\W\d]+\.? \d{{4}}|(\d\d?/|{MONTH}[ -])\d{{4}}"):
        example = column.exception(DATE) or column.values[0]
        column.note(f"is text, since {shown(example)} is no certain date. To sort it as dates, use try_strptime.")
