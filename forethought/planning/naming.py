"""What the name of a parameter, or the look of a value, says about being a key."""

import re

from forethought.planning.ordering import only_looks, starts_with_a_look
from forethought.planning.wording import words
from forethought.tools.base import Tool

_IDENTIFIER = re.compile(
    r"(^|_)(id|code|key|sku|email|account|ref|reference|uuid|slug|username)$|_(number|no|tag)$|[a-z]Id$"
)
_KINDS_OF_KEY = ("id", "code", "key", "ref", "reference", "number", "no", "tag", "uuid", "slug")
_SEARCH_TERMS = ("name", "title", "query", "keyword", "term", "text", "q")
# A17, PT-104 and hub-7, but not CO2 or 3rd.
CODE = re.compile(r"\b[A-Za-z]+(?:-[A-Za-z]*\d|\d\d)[\w-]*")


def is_identifier(parameter: str) -> bool:
    return bool(_IDENTIFIER.search(parameter))


def is_search_term(parameter: str) -> bool:
    return not is_identifier(parameter) and "".join(words(parameter)[-1:]) in _SEARCH_TERMS


def is_bare_key(name: str) -> bool:
    return name.lower() in _KINDS_OF_KEY


def is_named_for(field: str, parameter: str) -> bool:
    """`order_id`, `order_ids` and `latest_order_id` are all named for `order_id`."""
    wanted = words(parameter)
    return bool(wanted) and words(field)[-len(wanted) :] == wanted


def subject_of(parameter: str) -> str:
    """`doctor` for `doctor_id`, and nothing for a parameter that is no such key."""
    *subject, kind = words(parameter) or [""]
    return "_".join(subject) if kind in _KINDS_OF_KEY else ""


def meaning_of(parameter: str, tool: Tool) -> str:
    """The `id` of `get_order` is an `order_id`."""
    name = words(tool.name)
    subject = name[1:] if starts_with_a_look(tool.name) or not only_looks(tool) else name
    return f"{subject[0]}_{parameter}" if subject and is_bare_key(parameter) and is_identifier(parameter) else parameter


def is_code(value: object) -> bool:
    return isinstance(value, str) and bool(CODE.fullmatch(value))


def is_of_the_kind(value: str, key: str, request: str) -> bool:
    """BK-17 is a `booking_ref`, and so is whatever the request calls a booking."""
    subject = (subject_of(key) or key).rpartition("_")[2].lower()
    letters = re.split(r"[\W\d]", value.lower())[0] if is_code(value) else "-"
    is_short_for_it = re.match(".*".join(letters), subject)
    is_called_so = re.search(rf"(?i)\b{re.escape(subject)}s?\b\W*(id|no|number|code)?\W*{re.escape(value)}", request)
    return " " not in value and bool(is_short_for_it or is_called_so)


def is_a_name(value: object) -> bool:
    """Words as people write them, which a key seldom is."""
    return isinstance(value, str) and not re.search(r"[\d@$_]", value) and (" " in value or value.istitle())
