"""What stands for a masked text, so that a model can put it back without having seen it."""

import hmac
import re
import string
from collections.abc import Iterable
from functools import reduce
from typing import Any
from urllib.parse import quote

from forethought.state.references import map_texts

MASKED = "[masked]"
PLACEHOLDER = re.compile(r"\[masked:[a-z]{10}\]")
# A shorter value, such as "true" or "EMPTY", would mask ordinary words.
SHORTEST_SECRET = 8


def placeholder_for(text: str, key: str) -> str:
    """The key keeps whoever sees it from trying guesses. It has only letters, which few text rules match."""
    # A private key is the same one when it is read with line numbers.
    plain = re.sub(r"\n\d+\t", "\n", text)
    digest = hmac.digest(key.encode(), plain.encode(errors="replace"), "sha256")
    return f"[masked:{''.join(string.ascii_lowercase[byte % 26] for byte in digest[:10])}]"


def without_placeholders(text: str) -> str:
    """For text that leaves its thread, where they stand for nothing."""
    return PLACEHOLDER.sub(MASKED, text)


def without_secrets(value: Any, secrets: Iterable[str]) -> Any:
    """For what a service sends back, which may echo the credential that it was given."""
    known = spellings_of(secrets)
    return map_texts(value, lambda text: reduce(lambda left, secret: left.replace(secret, MASKED), known, text))


def spellings_of(secrets: Iterable[str]) -> list[str]:
    known = {value for value in secrets if len(value) >= SHORTEST_SECRET}
    known |= {quote(value, safe="", errors="replace") for value in known}
    # Longest first, so that a secret that holds another leaves nothing behind.
    return sorted(known, key=len, reverse=True)
