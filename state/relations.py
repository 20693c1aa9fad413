"""Relations that people, and so models, word in several ways. A newer fact supersedes across the wordings."""

import re

_WORDINGS = {
    "lives in": r"(lives?|living|resides?|based|settled) in|(moved?|relocated) to",
    "works at": r"(works?|working) (at|for)|employed (at|by)",
    "reports to": r"reports? to|managed by|(manager|boss)( is)?",
    "is called": r"called|named|name( is)?|goes by",
}
_FILLER = re.compile(r"\b(is|am|are|has|have|just|now|currently|recently) ")


def usual_wording(relation: str) -> str:
    bare = _FILLER.sub("", relation).removesuffix(" now")
    return next((usual for usual, wordings in _WORDINGS.items() if re.fullmatch(wordings, bare)), relation)
