"""The values in a request that another request may differ in, and the forms that they may then have."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from forethought.state.references import Reference, split
from forethought.text.words import FUNCTION_WORDS

Form = Literal["quoted", "url", "email", "file", "number", "code", "name", "choice", "word"]

# In the place of a name or a word, these change what is asked, and not only of what.
_NOT_VALUES = FUNCTION_WORDS | set(
    re.findall(
        r"\w+",
        """every everything everyone everybody everywhere anything anyone anybody anywhere something someone somebody
        somewhere nothing none nobody nowhere never dont whole entire another others rest next last first latest
        previous later today tomorrow yesterday twice half double whatever whichever maybe instead except unless
        without back""",
    )
)
_NAME = r"[^\W\d_]+(?:-[^\W\d_]+)*"
_FORMS: dict[Form, str] = {
    "quoted": r'(?<=["“])[^"“”]+(?=["”])',
    "url": r"https?://[^\s\"'<>]*[\w/]",
    "email": r"\w[\w.+-]*@[\w-]+(?:\.[\w-]+)+",
    "file": r"\w[\w./-]*\.[A-Za-z]\w{0,4}",
    "number": r"\d{1,15}(?:\.\d{1,15})?",
    "code": r"(?:\w+[:/-])*\w*\d\w*(?:[:/-]\w+)*|[A-Z]{2,}",
}
# "200" is no value of its own in "1,200", nor "7" in "A-7" or "-7".
_BEFORE, _AFTER = r"(?<![\w@-])(?<!\d[.,:/])", r"(?![\w@])(?!-\w)(?![.,:/]\d)"
_ANY_VALUE = re.compile(
    rf'["“](?P<quoted>[^"“”]+)["”]|{_BEFORE}(?:'
    + "|".join(f"(?P<{form}>{pattern})" for form, pattern in list(_FORMS.items())[1:])
    + rf"|(?P<name>(?<=[\w,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*)){_AFTER}"
)


class Slot(BaseModel):
    name: str
    form: Form
    # What it was in the request that the plan was made for.
    example: str
    pattern: str
    # Whether a tool takes it as a number.
    numeric: bool = False

    def accepts(self, text: str) -> bool:
        if self.form in ("quoted", "choice"):
            return True
        is_cased_alike = self.form != "name" or all(word[0].isupper() for word in text.split())
        return is_cased_alike and not _NOT_VALUES & set(text.lower().split())

    def value(self, text: str) -> str | int | float:
        return text if not self.numeric else float(text) if "." in text else int(text)


def tidy(request: str) -> str:
    return request.strip().rstrip(".!")


def standing_alone(value: str) -> str:
    return f"{_BEFORE}{re.escape(value)}{_AFTER}"


def has_value(text: str, value: str) -> bool:
    return value in text and bool(re.search(standing_alone(value), text))


def values_in(text: str) -> Iterator[tuple[str, Form]]:
    """What looks like a value, whatever a plan does with it."""
    for found in _ANY_VALUE.finditer(text):
        yield next((value, form) for form, value in found.groupdict().items() if value)  # type: ignore[misc]


def slot_for(value: str, request: str, choices: Sequence[str] = (), whole_number: bool = False) -> Slot | None:
    """None if no form is narrow enough: free text could take in a "not" or an "and"."""
    form: Form | None = next((form for found, form in values_in(request) if found == value), None)
    if value in choices:
        form = "choice"
    elif form is None and re.fullmatch(rf"{_NAME}(?: {_NAME}){{0,3}}", value):
        is_a_word = value.isalpha() and value.islower() and value.isascii()
        form = "word" if is_a_word else "name"
    if form is None:
        return None
    slot = Slot(name=form, form=form, example=value, pattern=_pattern(form, value, choices, whole_number))
    return slot if slot.accepts(value) else None


def _pattern(form: Form, value: str, choices: Sequence[str], whole_number: bool) -> str:
    match form:
        case "choice":
            return "|".join(map(re.escape, choices))
        case "word":
            return "[a-z]+"
        case "name":
            return " ".join([_NAME] * len(value.split()))
        case "file":
            return rf"\w[\w./-]*\.{re.escape(value.rpartition('.')[2])}"
        case "number" if whole_number:
            return r"\d{1,15}"
        case "code":
            return _pattern_like(value)
    return _FORMS[form]


def _pattern_like(value: str) -> str:
    """Matches whatever has the same runs of capitals, small letters and digits, and the same signs between them."""
    runs = re.findall(r"[A-Z]+|[a-z]+|\d+|.", value)
    forms = {str.isupper: "[A-Z]+", str.islower: "[a-z]+", str.isdigit: r"\d+"}
    return "".join(next((forms[test] for test in forms if test(run)), re.escape(run)) for run in runs)


def with_references(pieces: Iterable[str | Reference], slots: Iterable[Slot]) -> list[str | Reference]:
    """The pieces, with `${params.NAME}` for each slot's value."""
    found = list(pieces)
    for slot in sorted(slots, key=lambda slot: -len(slot.example)):
        reference, before, found = Reference("params", (slot.name,)), found, []
        for piece in before:
            has_it = isinstance(piece, str) and slot.example in piece
            parts = re.split(standing_alone(slot.example), str(piece)) if has_it else [piece]
            found += [one for part in parts for one in (reference, part)][1:]
    return [piece for piece in found if piece]


def match(shape: str, slots: Mapping[str, Slot], request: str) -> dict[str, str] | None:
    """The request's value for each slot, if every other word of it is the shape's."""
    pieces, lowered = split(shape, ()), request.lower()
    # Most shapes end here, before a pattern is compiled for them.
    if not all(word in lowered for piece in pieces if isinstance(piece, str) for word in piece.lower().split()):
        return None
    pattern, seen = "", set()
    for piece in pieces:
        if isinstance(piece, str):
            pattern += "(?i:" + r"\s+".join(map(re.escape, re.split(r"\s+", piece))) + ")"
        else:
            name = str(piece.path[0])
            pattern += f"(?P={name})" if name in seen else f"(?P<{name}>{slots[name].pattern})"
            seen.add(name)
    found = re.fullmatch(pattern, tidy(request))
    if found is None:
        return None
    values = found.groupdict()
    # With one value in two slots, two calls would become one call made twice.
    are_distinct = len(set(values.values())) == len(values)
    return values if are_distinct and all(slots[name].accepts(text) for name, text in values.items()) else None
