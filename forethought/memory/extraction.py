"""Has a model take facts from a text, and keeps those that the text bears out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forethought.models.prompt import render
from forethought.state.ledger import Entry
from forethought.state.memories import CAUSES, SAID, USER, Memory, causal_link
from forethought.state.plan import Mark
from forethought.state.references import map_texts
from forethought.state.shapes import TEXT, Schema, object_of
from forethought.text.display import cut_line
from forethought.text.words import sentences, stems

if TYPE_CHECKING:
    from forethought.models.cascade import Models


MOST_FACTS = 8
TEXT_CHARACTERS = 2000
NAME_CHARACTERS = 120
# A shorter result is a value or a status, which a tool gives fresher than memory would.
RESULT_CHARACTERS = 300
_FIRST_PERSON = {"i", "me", "my", "myself", "user", "the user"}
_FACT: dict[str, Schema] = {"subject": TEXT, "relation": TEXT, "object": TEXT, "only_one": {"type": "boolean"}}
_LOCAL: dict[str, Schema] = {"local": {"type": "boolean"}}
SCHEMA = object_of({"facts": {"type": "array", "items": object_of(_FACT | _LOCAL), "maxItems": MOST_FACTS}})


@dataclass(frozen=True)
class Passage:
    """Each goes to the model by itself, so that a stranger's text cannot pass for the user's."""

    text: str
    source: str
    marks: list[Mark]


def prose_in(entries: Iterable[Entry]) -> Passage | None:
    """The longest result that reads as sentences. Code, tables and the model's own writing do not count."""
    found = []
    for entry in entries:
        texts: list[str] = []
        if entry.status == "done" and entry.effect and entry.tool not in ("think", "compute", "shell"):
            map_texts(entry.result, texts.append)
        prose = " ".join(filter(_is_prose, sentences("\n".join(texts)[: TEXT_CHARACTERS * 5].replace("\n", " "))))
        if len(prose) >= RESULT_CHARACTERS:
            found.append(Passage(prose, entry.tool, entry.marks))
    return max(found, key=lambda passage: len(passage.text), default=None)


def _is_prose(sentence: str) -> bool:
    words = sentence.split()
    plain = sum(word.strip(".,;:!?'\"").isalpha() for word in words)
    return 4 <= len(words) <= 60 and plain >= 0.7 * len(words)


async def extract(models: "Models", passage: Passage, known: list[Memory], workspace: str) -> list[tuple[Memory, bool]]:
    """Each fact, and whether its subject may have many such. `known` lends its relations, so that they are reused."""
    text = passage.text[:TEXT_CHARACTERS]
    relations = list(dict.fromkeys(fact.relation for fact in known))
    reply = await models.fill(render("memory/extract", text=text, relations=relations), SCHEMA)
    listed = reply["facts"] if isinstance(reply["facts"], list) else []
    facts = (
        (_read(written, text, passage, workspace), written)
        for written in listed[:MOST_FACTS]
        if isinstance(written, dict)
    )
    return [(fact, fact.kind == "cause" or written.get("only_one") is not True) for fact, written in facts if fact]


def _read(written: dict[str, Any], text: str, passage: Passage, workspace: str) -> Memory | None:
    subject, relation, object = (cut_line(str(written.get(part) or ""), NAME_CHARACTERS) for part in list(_FACT)[:3])
    relation = relation.replace("_", " ").lower()
    is_user = subject.lower() in _FIRST_PERSON and passage.source == SAID
    words = stems(text)
    borne_out = [len(stems(name) & words) / (len(stems(name)) or 1) for name in [object, *[subject] * (not is_user)]]
    if not relation or min(borne_out) < 0.5 or (subject.lower() in _FIRST_PERSON and not is_user):
        return None
    subject = USER if is_user else subject
    confidence = round((0.9 if passage.source == SAID else 0.7) * min(borne_out), 2)
    origin: dict[str, Any] = {"source": passage.source, "marks": passage.marks, "confidence": confidence}
    # Unless the model says otherwise, only what users say of themselves holds everywhere.
    is_local = written.get("local", not is_user) is not False or "workspace" in passage.marks
    origin["workspace"] = workspace if is_local else None
    if relation == CAUSES:
        return causal_link(subject, object, **origin)
    edge = {"subject": subject, "relation": relation, "object": object}
    return Memory(kind="fact", text=" ".join(edge.values()), **edge, **origin)
