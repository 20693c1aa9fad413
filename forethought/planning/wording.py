"""What code can tell from the words of a request. The words are English: other requests get less help, and no harm."""

import re

from forethought.memory.text import sentences, terms

_CHOICE = re.compile(
    r"\b(if|unless|whether|whichever|depending|otherwise|except|in case|only (when|those|the ones)"
    r"|(low|high|cheap|larg|small|bigg|warm|cold|long|short|fast|near|few|heavi|light|earli)e(r|st)"
    r"|most|least|best|worst)\b",
    re.IGNORECASE,
)
_FILTER = re.compile(
    r"\b(who|whose|only|(that|which) (is|are|has|have)|than|above|below|over|under|\w+s with"
    r"|(all|every|each)( of)?( the| my)? (\w+ed|\w+due|\w+-\w+))\b",
    re.IGNORECASE,
)
# Text to pass on, whose words order nothing.
# An apostrophe, which has a letter before it, opens no quotation.
_QUOTED = re.compile(r""""[^"]*"|“[^”]*”|(?<!\w)['\u2018]\w(?:[^'\u2018\u2019]|\b['\u2019]\b){0,200}['\u2019](?!\w)""")
_UNDONE = re.compile(r"\?|n\Wt\b|\b(no|not|cannot|unable|sorry|need|please)\b", re.IGNORECASE)
_IDLE_CLAUSE = re.compile(r"do not\b|don\Wt\b|\w+ nothing\b|tell me\b", re.IGNORECASE)
_RULE = re.compile(r"(?i)\b(never|always|do not|don\Wt|must|unless|avoid|at (most|least)|no (more|less|later) than)\b")
_REPEATS = re.compile(r"\b(twice|times|repeat\w*)\b", re.IGNORECASE)
_WHOLE_TEXT = re.compile(r"\b(cop(y|ies)|contents?|whole|text of|append|join|concatenate|combine|merge)\b", re.I)
_TOTAL = re.compile(r"\b(total|sum|altogether|in all|combined|together|average|mean)\b", re.IGNORECASE)
_NAME = r"[A-Z][a-z]+(?: [A-Z][a-z]+)*"
_FILE = r"[\w/-]+\.[a-z]{1,4}\b"
_ORDER = re.compile(
    r"(?:^|[.;:!?]\s|\b(?:and|then|please|also|(?:can|could) you)\s)(?=\s*((?:e-)?[a-z]+))", re.IGNORECASE
)


def words(text: str) -> list[str]:
    """In lower case and the singular. `getOrder` and `get_orders` are both get, order."""
    text = re.sub(r"(?i)\b(e)-(?=mail)", r"\1", text)
    return [word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def orders_in(request: str) -> set[str]:
    """The words that stand where an order's verb does. In "the status of the transfer", transfer is none."""
    return set(words(" ".join(_ORDER.findall(_QUOTED.sub("", request)))))


def statements_in(request: str) -> str:
    """Without its questions and what it quotes."""
    parts = re.split(r"(?<=[.?!\n])", _QUOTED.sub("", request))
    return "".join(part for part in parts if not part.endswith("?"))


def rules_in(request: str) -> list[str]:
    """The sentences that forbid something or set a bound."""
    return [part for part in sentences(request) if _RULE.search(_QUOTED.sub("", part))]


def file_tool_ordered(request: str) -> str | None:
    """The built-in tool that would change a file as the request orders."""
    orders = orders_in(request)
    if orders & {"fix", "correct", "mend", "repair", "edit"} and re.search(_FILE, request):
        return "edit_file"
    has_target = re.search(rf"\b(to|in|into|as) (a |the )?(new )?(file )?(called |named )?{_FILE}", request)
    is_new = orders & {"make", "create"} and re.search(rf"(?i)\b(make|create) (a )?(new )?(file )?{_FILE}", request)
    return "write_file" if is_new or (orders & {"write", "save", "store"} and has_target) else None


def wants_a_change(request: str) -> bool:
    """As against a file that is written anew."""
    return bool(
        re.search(r"(?i)\b(update|change|edit|fix|correct|set|add|append|remove|rename|raise|lower)\b", request)
    )


def wants_bare_lines(request: str) -> bool:
    return bool(re.search(r"(?i)\b(per|a|each|own|separate) lines?\b", request))


def sets_a_condition(request: str) -> bool:
    return bool(_CHOICE.search(_QUOTED.sub("", request)))


def picks_some(request: str) -> bool:
    return bool(_FILTER.search(_QUOTED.sub("", request)))


def guards_its_first_order(request: str) -> bool:
    """True of "Pay it if it is due", and not of "Pay it, and if that fails, tell me"."""
    found = re.search(r"(?i)^if\b|\bunless\b|(\S+) if\b", _QUOTED.sub("", request).strip())
    return found is not None and not re.search(r"(?i)[.,;:!?]$|^(and|then|or|but|see|check|me|know)$", found[1] or "")


def has_another_branch(order: str) -> bool:
    return bool(re.search(r"(?is)\b(otherwise|else|unless)\b|\bif\b.*\bif\b", _QUOTED.sub("", order)))


def kinds_covered(request: str) -> set[str]:
    """The light of "all the lights"."""
    nouns = re.findall(r"(?i)\b(?:all|every|each)(?: of)?(?: the| my| our| its| his| her| their)? (\w+)", request)
    return set(words(" ".join(terms(" ".join(nouns)))))


def orders_no_action(order: str) -> bool:
    """Whether each of its clauses is like "send nothing" or "tell me the date"."""
    return all(map(_IDLE_CLAUSE.match, re.split(r"[.;,]\s+(?:and |but |then )?| (?:and|but) ", order.strip())))


def asks_or_declines(answer: str) -> bool:
    return bool(_UNDONE.search(answer))


def asks_for_repeats(request: str) -> bool:
    return bool(_REPEATS.search(request))


def wants_whole_text(request: str) -> bool:
    return bool(_WHOLE_TEXT.search(request))


def wants_a_total(request: str) -> bool:
    return bool(_TOTAL.search(request))


def wants_a_difference(request: str) -> bool:
    return bool(re.search(r"(?i)\b(difference|gap|by how|how (much|many) (more|less|fewer|\w+er))\b", request))


def pattern_like(value: str) -> str:
    """Matches whatever has the same runs of capitals, small letters and digits, and the same signs between them."""
    runs = re.findall(r"[A-Z]+|[a-z]+|\d+|.", value)
    forms = {str.isupper: "[A-Z]+", str.islower: "[a-z]+", str.isdigit: r"\d+"}
    return "".join(next((forms[test] for test in forms if test(run)), re.escape(run)) for run in runs)


def listed_with(value: str, request: str) -> list[str]:
    """The values of the same form in a list with this one: B2 and C3 in "orders A1, B2 and C3"."""
    if re.fullmatch("[a-z ]+", value):
        return []
    first = rf"(?<![\w-]){pattern_like(value)}(?![\w-])"
    # A name may be longer or shorter than this one. The first is not, or it would take in the sentence's verb.
    other = rf"{_NAME}(?![\w-])" if re.fullmatch(_NAME, value) else first
    for found in re.finditer(rf"({first})((?:(?:,|,? and|,? or) (?:[a-z]+ )?{other})+)", request):
        if value in (listed := [found[1], *re.findall(other, found[2])]):
            return [other for other in listed if other != value]
    return []


def speaks_of_earlier_runs(request: str) -> bool:
    return bool(re.search(r"(?i)\b(last (time|run|answer)|previous|earlier|repeat|already|each time|so far)", request))


def speaks_of_a_person(request: str) -> bool:
    doer = r"I|we|me|us|myself|someone|somebody|person|people|human|manual\w*|by hand|ask|have|wait|sign\w*|approv\w*"
    return bool(re.search(rf"(?i)\b({doer})\b", _QUOTED.sub("", request)))
