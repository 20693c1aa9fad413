"""What code can tell of a message: what it states, whether it looks back, and its tone. The words are English."""

import re

from forethought.text.words import sentences

_TO_KEEP = re.compile(
    r"\b(remember(?! (what|when|where|who|how|which|if)\b)|note that|keep in mind|for the record|from now on|in future"
    r"|call me)\b|^(please )?(always|never)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"(what|where|who|whom|whose|which|why|how|is|are|was|were|do|does|did|can|could|would|will|should|shall|if"
    r"|thanks|thank|hello|hi|ok|okay|please"
    r"|let'?s|don'?t|i (want|need|would like)( you)? to|i'd like( you)? to)\b(?!,)",
    re.IGNORECASE,
)
_ORDERS = re.compile(
    r"((then|also|and|now) )?(add|analy[sz]e|answer|book|calculate|call|cancel|check|compare|compute|convert|copy|count"
    r"|create|delete|describe|draft|e-?mail|edit|explain|fetch|find|fix|get|give|help|list|look|make|move|open|pay|put"
    r"|read|refund|remove|rename|reply|run|save|say|search|send|set|show|sort|store|summari[sz]e|tell|transfer|translate"
    r"|try|update|use|wait|write) ",
    re.IGNORECASE,
)
# In "Restock desks if they are few", what stands before the verb is no subject.
_HAS_A_SUBJECT = re.compile(
    r"(i|we|my|our)\b|((?!(if|unless|whether|when|where|which|who|what|that|it|this|they|there) )\S+ ){1,4}"
    r"(is|are|was|were|has|have|lives|works|prefers) ",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(earlier|previous(ly)?|last (time|week|month|year)|yesterday|ago|the other day|remind me|recall"
    r"|(do you|you) remember|(did|have|had) (i|we|you)|(i|we|you) (asked|said|told|mentioned|discussed|found|did))\b",
    re.IGNORECASE,
)
_TONES = {
    r"(?i:\b(frustrat|annoy|furious|angry|upset|worried|anxious|stressed|overwhelmed|scared|fed up))": (
        "The user sounds upset. Be calm and kind, and acknowledge it in a few words."
    ),
    r"(?i:\b(asap|urgent(ly)?|in a hurry|right away)\b)": "The user is in a hurry. Be brief, with the result first.",
    r"(?i:\b(hey|yo|lol|haha|gonna|wanna|dude|thx|pls)\b)|:\)|[\U0001f600-\U0001f64f]": (
        "The user writes casually. Reply in a relaxed, friendly way."
    ),
    r"(?i:^dear\b|\b(kindly|would be grateful|sincerely|kind regards)\b)": "The user writes formally. Reply formally.",
}
# The start of a long message is enough to judge it by.
_READ = 20_000


def statements(message: str, is_a_task: bool) -> list[str]:
    """The sentences that tell something, and do not ask or order. In a task, most others are a part of the order."""
    return [sentence for sentence in sentences(message[:_READ]) if _states(sentence, is_a_task)]


def _states(sentence: str, is_a_task: bool) -> bool:
    if _TO_KEEP.search(sentence) and len(sentence.split()) > 2 and not _LOOKS_BACK.search(sentence):
        return True
    is_short = len(sentence.split()) < 3 and (sentence.isascii() or len(sentence) < 8)
    if is_short or sentence.endswith(("?", "\uff1f")) or _ASKS.match(sentence) or _ORDERS.match(sentence):
        return False
    return not is_a_task or bool(_HAS_A_SUBJECT.match(sentence))


def looks_back(request: str) -> bool:
    return bool(_LOOKS_BACK.search(request[:_READ]))


def tone_for(request: str) -> str:
    """Nothing for a neutral request. Quoted words are someone else's."""
    own = re.sub(r'"[^"]*"', "", request[:_READ])
    return next((tone for signs, tone in _TONES.items() if re.search(signs, own)), "")
