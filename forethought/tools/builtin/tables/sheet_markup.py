"""What a sheet's XML says beyond its values. Calamine omits it, and openpyxl has to load a book twice to show it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import join, normpath
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, is_zipfile

# A row and a column, from 0.
Place = tuple[int, int]

MAX_COLUMNS = 16_384
# A number format that only lays out digits, such as 00000 or 000-0000.
MASK = re.compile(r"\(?0[ ()-]*0[0 ()-]*")
# Few sheets have any of these, and searching is many times faster than parsing.
WORTH_PARSING = re.compile(rb"""t=["']e["']|hidden=["'][1t]|[<:]f[ >/]""")


@dataclass
class Markup:
    errors: dict[Place, str] = field(default_factory=dict)
    uncomputed: list[Place] = field(default_factory=list)
    masks: dict[Place, str] = field(default_factory=dict)
    merged: list[tuple[Place, Place]] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)


def read_markup(file: Path, sheet: str) -> Markup | None:
    """None for the binary formats, .xls and .xlsb."""
    if not is_zipfile(file):
        return None
    with ZipFile(file) as archive:
        try:
            return _ods(archive, sheet) if "content.xml" in archive.namelist() else _xlsx(archive, sheet)
        except KeyError:
            return None


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _column_of(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}


def _xlsx(archive: ZipFile, sheet: str) -> Markup:
    book = fromstring(archive.read("xl/workbook.xml"))
    sheets = map(_attributes, book.iterfind(".//{*}sheet"))
    link = {each["name"]: each["id"] for each in sheets}[sheet]
    targets = {
        each.attrib["Id"]: each.attrib["Target"] for each in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    part = normpath(join("/xl", targets[link])).lstrip("/")
    markup, masks = Markup(), _xlsx_masks(archive)
    if not masks and not WORTH_PARSING.search(archive.read(part)):
        return markup
    row = -1
    formulas: dict[Place, str | None] = {}
    with archive.open(part) as content:
        for _, element in iterparse(content):
            is_hidden = element.get("hidden") in ("1", "true")
            if is_hidden and _name(element) == "col":
                markup.hidden_columns += range(
                    int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), MAX_COLUMNS)
                )
            elif element.tag.endswith("}row"):
                row = int(element.get("r", row + 2)) - 1
                if is_hidden:
                    markup.hidden_rows.append(row)
                _xlsx_row(element, row, masks, markup, formulas)
                element.clear()
    # Some writers store 0 for every formula, and ask for all to be computed when the file is opened.
    are_stand_ins = set(formulas.values()) == {"0"} and book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    markup.uncomputed = [place for place, value in formulas.items() if are_stand_ins or value is None]
    return markup


def _xlsx_masks(archive: ZipFile) -> dict[str, str]:
    """By the number of the style that has them."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = {each.get("numFmtId"): re.sub(r'[\\"]|;.*', "", each.get("formatCode", "")) for each in formats}
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): code for number, code in enumerate(used) if MASK.fullmatch(code)}


def _xlsx_row(
    cells: Element, row: int, masks: dict[str, str], markup: Markup, formulas: dict[Place, str | None]
) -> None:
    namespace, column = cells.tag.removesuffix("row"), -1
    for cell in cells:
        column = _column_of(reference) if (reference := cell.get("r")) else column + 1
        value = cell.findtext(f"{namespace}v")
        if cell.get("t") == "e":
            markup.errors[row, column] = value or "#N/A"
        elif cell.find(f"{namespace}f") is not None:
            # A formula whose value is the empty text has the type "str".
            formulas[row, column] = value or ("" if cell.get("t") in ("str", "inlineStr") else None)
        if value and (mask := masks.get(cell.get("s", "0"))):
            markup.masks[row, column] = mask


def _ods(archive: ZipFile, sheet: str) -> Markup:
    markup, row, column, is_wanted = Markup(), 0, 0, False
    with archive.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            name = _name(element)
            if event == "start":
                if name == "table":
                    is_wanted = _attributes(element).get("name") == sheet
                continue
            if is_wanted and name in ("table-column", "table-row"):
                attributes = _attributes(element)
                is_hidden = attributes.get("visibility", "visible") != "visible"
                if name == "table-column":
                    first, column = column, column + int(attributes.get("number-columns-repeated", 1))
                    markup.hidden_columns += range(first, min(column, MAX_COLUMNS)) if is_hidden else ()
                else:
                    markup.hidden_rows += [row] if is_hidden else []
                    _ods_row(element, row, markup)
                    row += int(attributes.get("number-rows-repeated", 1))
            if name == "table-row":
                element.clear()
    return markup


def _ods_row(cells: Element, row: int, markup: Markup) -> None:
    column = 0
    for cell in cells:
        attributes, text = _attributes(cell), "".join(cell.itertext()).strip()
        height, width = (int(attributes.get(f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if height * width > 1:
            markup.merged.append(((row, column), (row + height - 1, column + width - 1)))
        first, column = column, column + int(attributes.get("number-columns-repeated", 1))
        places = ((row, place) for place in range(first, min(column, MAX_COLUMNS)))
        if attributes.get("value-type") == "error":
            markup.errors |= dict.fromkeys(places, text)
        elif "formula" in attributes and "value-type" not in attributes and not len(cell):
            markup.uncomputed += places
        elif attributes.get("value-type") == "float" and re.fullmatch(r"0[\d -]*\d", text):
            markup.masks |= dict.fromkeys(places, re.sub(r"\d", "0", text))
