"""Reads a column as numbers, where that loses nothing."""

import re

from forethought.tools.builtin.tables.columns import Column, Reading
from forethought.tools.builtin.tables.notes import shown
from forethought.tools.builtin.tables.rows import NUMBER, TEXT, fits_a_float

SPACES = " \xa0\u202f'\u2019"
# A leading zero, or more digits than an integer holds, marks an id. So does a leading + on a long number.
WHOLE = r"(-?(0|[1-9]\d{0,17})|\+(0|[1-9]\d{0,6}))"
EXPONENT = r"([eE][+-]?\d{1,3})?"
PLAIN = rf"({WHOLE}|[+-]?(0|[1-9]\d*)?\.\d+|{WHOLE}\.){EXPONENT}"
# India's groups, as in 1,23,456.00. Without decimals they may be a list.
LAKHS = r"-?[1-9]\d?(,\d\d){1,6},\d{3}\.\d+"
# By the decimal mark.
FORMS = {
    ".": rf"{PLAIN}|{LAKHS}|(-?[1-9]\d{{0,2}}([,{SPACES}]\d{{3}}){{1,5}}|\+[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d+)?",
    ",": rf"({WHOLE}|[+-]?(0|[1-9]\d*),\d+){EXPONENT}|-?[1-9]\d{{0,2}}([.{SPACES}]\d{{3}}){{1,5}}(,\d+)?",
}
MARKS = {".": "point", ",": "comma"}
# A number with a sign of money, a short unit or an accountant's minus.
AMOUNT = rf"[(+-]?([^\w\s#(.+-]|[A-Z]{{3}} |R\$)? ?-?\.?\d[\d.,{SPACES}]*{EXPONENT}([^\w\s]| [^\W\d]{{1,3}})?[)-]?"
# Digits that nobody adds up: an id, a phone number, a version or an address.
CODE = rf"0\d+|\+\d[\d{SPACES}]{{7,}}|\d{{19,}}|\d+(\.\d+){{2,}}"
OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
VERSION_HEADING = re.compile(r"version|release|\bver\b", re.IGNORECASE)


def as_number(column: Column) -> Reading | None:
    tags = {sample.tag for sample in column.present}
    if column.is_tagged:
        return _typed_number(column, tags) if tags <= {NUMBER, TEXT} else None
    marks = [mark for mark, form in FORMS.items() if column.all_match(form)]
    if not marks:
        _note_near_miss(column)
        return None
    if doubt := _doubt(column):
        column.note(f"is text, since {doubt}. If it holds numbers, CAST it.")
        return None
    if _is_address(column):
        return None
    mark = marks[0] if len(marks) == 1 else _likelier_mark(column)
    digits = column.value
    if mark == "," or not column.all_match(PLAIN):
        digits = f"replace(regexp_replace({digits}, '[^0-9eE+{mark}-]', '', 'g'), ',', '.')"
    if not column.example(rf".*[{mark}eE].*"):
        return Reading("BIGINT", f"CAST({digits} AS BIGINT)")
    return _as_double(column, digits)


def amounts(column: Column) -> str | None:
    """SQL for the size of each cell, whatever stands around its digits. It serves to check sums, not as a value."""
    if not column.mostly_matches(AMOUNT):
        return None
    plain = f"TRY_CAST({column.value} AS DOUBLE)"
    is_point = column.example(r".*\.(\d{1,2}|\d{4,})\D*|.*,\d+\.\d.*|\D*0?\.\d.*") or column.delimiter in (",", None)
    if not column.example(r".*[.,].*") and column.all_match(r"-?\d+"):
        return plain
    if is_point and column.all_match(PLAIN):
        return plain
    # Where each mark has three digits after it, the sums are the same without any.
    mark = "," if column.example(r".*,(\d{1,2}|\d{4,})\D*|.*\.\d+,\d.*|\D*0,\d.*") else "." if is_point else ""
    digits = f"replace(regexp_replace({column.value}, '[^0-9{mark}]', '', 'g'), ',', '.')"
    sign = f"CASE WHEN regexp_matches({column.value}, '[(-]') THEN -1 ELSE 1 END"
    has_word = rf"regexp_matches({column.value}, '\pL{{4}}')"
    return f"CASE WHEN NOT {has_word} THEN TRY_CAST({digits} AS DOUBLE) * {sign} END"


def _typed_number(column: Column, tags: set[str]) -> Reading | None:
    texts = [sample.value for sample in column.present if sample.tag == TEXT]
    if NUMBER not in tags:
        # Digits of one length, as ids and postcodes are, sort the same as text.
        sorts_alike = column.all_match(r"\d+") and len(set(map(len, texts))) == 1
        if column.mostly_matches(AMOUNT) and not column.example(CODE) and not sorts_alike:
            column.note(f"is text, as the file stores {shown(texts[0])} as text. To sort or add it, use TRY_CAST.")
        return None
    # Among numbers, text counts as one only if it is spelled as that number would be.
    if not all(re.fullmatch(r"0|-?[1-9]\d{0,14}|-?(0|[1-9]\d*)\.\d*[1-9]", text, re.ASCII) for text in texts):
        return None
    if texts:
        column.note(f"text among its numbers, such as {shown(texts[0])}, is read as a number.")
    if not column.all_match(r"-?\d+"):
        return _as_double(column, column.value)
    sql = f"TRY_CAST({column.value} AS BIGINT)"
    if long := column.example(r"-?\d{19,}") and column.unconverted(sql):
        column.note(f"is text, since {shown(long)} has too many digits for a number. To add it, CAST it to HUGEINT.")
        return None
    return Reading("BIGINT", sql)


def _as_double(column: Column, digits: str) -> Reading | None:
    sql = f"TRY_CAST({digits} AS DOUBLE)"
    if column.example(r"(\D*\d){16}.*|.*[eE][+-]?\d{3}"):
        query = f"SELECT {digits} FROM {column.table} WHERE CAST({sql} AS VARCHAR) <> {digits}"
        cursor = column.database.execute(query)
        while batch := cursor.fetchmany(10_000):
            if lost := next((number for (number,) in batch if not fits_a_float(number)), None):
                column.note(f"{shown(lost)} is rounded to fit a DOUBLE. {column.notes.as_text} has every digit.")
                break
    return Reading("DOUBLE", sql)


def _doubt(column: Column) -> str | None:
    """Why cells that could all be numbers may be something else, which a number would spoil."""
    if column.all_match(r"\+\d+"):
        return f"{shown(column.values[0])} may be a dialling code"
    if column.all_match(r"\d+([eE]\d+)?") and (code := column.exception(r"\d+")):
        return f"{shown(code)} may be a code"
    if column.all_match(r"[1-9]\d\d([, ][1-9]\d\d)*") and (items := column.exception(r"\d+")):
        return f"{shown(items)} may be a list or a code"
    if column.all_match(r"(19|20)\d\d\.(0[1-9]|1[0-2])"):
        return f"{shown(column.values[0])} may be a year and a month"
    padded = column.example(r"\d+\.[1-9]\d*0")
    if not padded or not column.all_match(r"\d+(\.(0|[1-9]\d*))?"):
        return None
    if VERSION_HEADING.search(column.name):
        return f"{shown(padded)} may be a version"
    # Prices are padded alike. 3.10 beside 3.9 is not, so its zero means something.
    if not column.example(r"\d+\.\d"):
        return None
    whole = f"split_part({column.value}, '.', 1)"
    short = rf"SELECT {whole} FROM {column.table} WHERE regexp_matches({column.value}, '\.\d$')"
    if version := column.first(rf"regexp_matches({column.value}, '\.\d+0$') AND {whole} IN ({short})"):
        return f"{shown(version)} may be a version"
    column.note(f"{shown(padded)} is read as a number. If its last zero matters, select from {column.notes.as_text}.")
    return None


def _is_address(column: Column) -> bool:
    if not column.all_match(r"\d{1,3}(\.\d{3}){3}"):
        return False
    return column.first(rf"NOT regexp_full_match({column.value}, '{OCTET}(\.{OCTET}){{3}}')") is None


def _likelier_mark(column: Column) -> str:
    """For a column in which every mark has three digits after it, and so may be a decimal or a thousands mark."""
    example = column.example(r".*[.,].*")
    if example is None:
        return "."
    # Whoever pads 1.2 to 1.200 pads 950 too.
    groups_thousands = column.example(r".*[.,]\d\d0") and column.example(r"-?[1-9]\d{0,2}")
    if "," in example:
        mark = "," if column.delimiter == ";" and not groups_thousands else "."
    elif column.delimiter == "," and not groups_thousands and not column.example(r"-?\d{3}"):
        # Commas part the cells where the point is the decimal mark.
        return "."
    else:
        mark = "," if groups_thousands and column.delimiter != "," else "."
    taken = (
        f"took the {MARKS[',' if ',' in example else '.']} as a {'decimal' if mark in example else 'thousands'} mark"
    )
    column.note(
        f"{shown(example)} can be read two ways; {taken}. For the other, convert it from {column.notes.as_text}."
    )
    return mark


def _note_near_miss(column: Column) -> None:
    if not column.mostly_matches(AMOUNT):
        return
    if column.example(CODE) and column.all_match(rf"{CODE}|\d+(\.\d+)?"):
        return
    form = max(FORMS.values(), key=lambda form: sum(bool(re.fullmatch(form, value)) for value in column.values))
    example = column.exception(form) or column.values[0]
    column.note(f"is text, since {shown(example)} is no plain number. To sort or add it, use replace and TRY_CAST.")
