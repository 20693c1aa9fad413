"""Keeps a document's operations as candidates, with their risks, their relevance, and the approvals that still hold."""

import re
from collections import Counter
from typing import TYPE_CHECKING, Any

from forethought.config.services import Registry
from forethought.connections.openapi.documents import other_files
from forethought.connections.openapi.operations import read_operations
from forethought.connections.openapi.store import Imported, Operations
from forethought.errors import InputError, faulty
from forethought.models.prompt import render
from forethought.state.operations import Candidate, Operation
from forethought.state.shapes import object_of
from forethought.system.addresses import address_kind, parse_url
from forethought.text.words import valid_name, with_digest
from forethought.tools.foreign_schemas import follow

if TYPE_CHECKING:
    from forethought.models.cascade import Models


MOST_OPERATIONS = 5000
API_NAME_CHARACTERS = 30

_BY_METHOD = {"DELETE": "Deletes data.", "PUT": "Replaces data.", "PATCH": "Changes data."}
_SUBJECTS = {
    "money": r"payments?|charges?|refunds?|invoices?|transfers?|billing|payouts?",
    "accounts or access": r"admin|auth|(password|credential|secret|token|permission|role|user)s?|polic(y|ies)",
    "messages to people": r"e?mails?|sms|messages?|invites?|notif\w+",
}
_ACTS = r"\b(delete|remove|reset|send|revoke|cancel|logout|create|update|verify|confirm|reauthenticate)\b"

AT_ONCE = 10
# Asked for a bare number, a small model gives every operation the highest.
RATINGS = ["unrelated", "barely related", "useful", "needed"]
_RATING = object_of({"does": {"type": "string"}, "for_the_goal": {"type": "string", "enum": RATINGS}})


class Origin(Registry):
    """What is stored with each operation, of the import that it came from."""

    # After a rename, the name that its usual credentials' variables still have.
    first_name: str = ""
    # The files that the document refers to, which could not be read.
    other_files: tuple[str, ...] = ()


def import_document(store: Operations, document: dict[str, Any], registry: Registry, api: str | None) -> list[Imported]:
    """What `registry` leaves unset stays as in an earlier import from the same place. It blocks."""
    known = store.all()
    api = valid_name(api) if api else _api_name(document, registry, known)
    earlier = next((one.registry for one in known if one.api == api), {})
    for heir in (one.api for one in known if not earlier and one.registry.get("first_name") == api):
        raise faulty("name", f'The API "{heir}" was imported as "{api}", and has its credentials. Choose another name.')
    kept = earlier if earlier.get("spec") == registry.spec else {"first_name": earlier.get("first_name", "")}
    given = registry.model_dump(exclude_unset=True) | {"other_files": sorted(other_files(document))}
    registry = origin = Origin.model_validate(kept | given)
    operations = read_operations(document, origin.first_name or api, registry)
    if not 0 < len(operations) <= MOST_OPERATIONS:
        raise InputError(f"{registry.spec} has {len(operations)} operations. From 1 to {MOST_OPERATIONS} are imported.")

    def merged(stored: list[Imported]) -> list[Imported]:
        old = {one.operation.key: one for one in stored if one.api == api}
        names = _names(operations, api, old, {one.name for one in stored if one.api != api})
        return [
            Imported(
                name=names[new.key],
                api=api,
                registry=registry.model_dump(),
                operation=new,
                version=new.version,
                **(old[new.key].model_dump(include={"approved", "relevance"}) if new.key in old else {}),
            )
            for new in operations
        ]

    return store.replace(api, merged)


def as_candidate(imported: Imported) -> Candidate:
    operation = imported.operation
    return Candidate(
        **imported.model_dump(include={"name", "api", "version", "relevance"}),
        description=operation.description,
        effect=operation.effect,
        request=f"{operation.method} {operation.base_url}{operation.path}",
        risk=risk_note(operation),
        status="approved" if imported.approved == imported.version else "changed" if imported.approved else "candidate",
    )


def _api_name(document: dict[str, Any], registry: Registry, known: list[Imported]) -> str:
    """That of an earlier import from this place, or of the very same operations. Any other gets a name of its own."""
    if same_place := next((one.api for one in known if one.registry["spec"] == registry.spec), None):
        return same_place
    title = str(follow(document.get("info"), document).get("title") or "api")
    name = valid_name(re.sub(r"[\W_]+", "_", title.lower()).strip("_"))[:API_NAME_CHARACTERS]
    # The name decides which credentials are sent, so one that a renamed API has left is not free either.
    holders = [one for one in known if name in (one.api, one.registry.get("first_name"))]
    if not holders:
        return name
    is_the_same = {one.version for one in holders} == {one.version for one in read_operations(document, name, registry)}
    return holders[0].api if is_the_same else with_digest(name, registry.spec)


def _names(operations: list[Operation], api: str, old: dict[str, Imported], taken: set[str]) -> dict[str, str]:
    wanted = {one.key: valid_name(one.id or re.sub(r"[\W_]+", "_", one.key.lower()).strip("_")) for one in operations}
    uses = Counter(wanted.values())
    # Plans and rules that name an operation go on working, whatever is added beside it.
    names = {one.key: old[one.key].name for one in operations if one.key in old and old[one.key].operation.id == one.id}
    used = taken | set(names.values())
    for key in sorted(wanted.keys() - names.keys()):
        name = wanted[key] if uses[wanted[key]] == 1 else with_digest(wanted[key], key)
        if name in taken:
            name = valid_name(f"{api}_{name}")
        while name in used:
            name = with_digest(name, f"{key} {name}")
        names[key] = name
        used.add(name)
    return names


def risk_note(operation: Operation) -> str:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", f"{operation.id} {operation.path}").lower()
    notes = [_BY_METHOD.get(operation.method, "May create or change data.")]
    if operation.effect == "read":
        notes = ["Reads, and runs without asking."]
        notes += [f'Its name says "{verb[0]}", so it may act too.'] if (verb := re.search(_ACTS, words)) else []
    if subjects := [name for name, pattern in _SUBJECTS.items() if re.search(rf"\b({pattern})\b", words)]:
        notes.append(f"Concerns {' and '.join(subjects)}.")
    if operation.security:
        named = [option for option in operation.security if all(one.is_named for one in option)]
        variables = " and ".join(one.variable for one in (named or operation.security)[0])
        notes.append(f"Sends {variables}{' or another credential' * (len(operation.security) > 1)}.")
    return " ".join([*notes, *_about_server(operation), *["Deprecated."] * operation.deprecated])


def _about_server(operation: Operation) -> list[str]:
    if (url := parse_url(operation.base_url)) is None:
        return ["Names no server: import it with --base-url."]
    if address_kind(url.host) in ("private", "link_local"):
        return ["Reaches a private address."]
    return ["Is not encrypted."] * (url.scheme == "http")


async def rate_candidates(models: "Models", goal: str, candidates: list[Candidate]) -> dict[str, int | None]:
    ratings: dict[str, int | None] = {}
    for start in range(0, len(candidates), AT_ONCE):
        some = candidates[start : start + AT_ONCE]
        schema = object_of({one.name: _RATING for one in some})
        reply = await models.fill(render("connections/rate", goal=goal, candidates=some), schema)
        ratings |= {one.name: _rating(reply[one.name]) for one in some}
    return ratings


def _rating(given: object) -> int | None:
    word = given.get("for_the_goal") if isinstance(given, dict) else None
    return RATINGS.index(word) if word in RATINGS else None
