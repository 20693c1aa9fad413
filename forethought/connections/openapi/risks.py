"""What a person should know about an operation before approving it. It is worked out in code, from the document."""

import re

from forethought.state.operations import Operation
from forethought.system.addresses import address_kind, parse_url

_BY_METHOD = {"DELETE": "Deletes data.", "PUT": "Replaces data.", "PATCH": "Changes data."}
_SUBJECTS = {
    "money": r"payments?|charges?|refunds?|invoices?|transfers?|billing|payouts?",
    "accounts or access": r"admin|auth|(password|credential|secret|token|permission|role|user)s?|polic(y|ies)",
    "messages to people": r"e?mails?|sms|messages?|invites?|notif\w+",
}
_ACTS = r"\b(delete|remove|reset|send|revoke|cancel|logout|create|update|verify|confirm|reauthenticate)\b"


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
