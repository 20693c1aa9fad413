"""What stands for a masked text in a prompt, so that a model can put it back without having seen it."""

import hmac
import re
import string

MASKED = "[masked]"
PLACEHOLDER = re.compile(r"\[masked:[a-z]{10}\]")


def placeholder_for(text: str, key: str) -> str:
    """The key keeps whoever sees it from trying guesses. It has only letters, which few text rules match."""
    # A private key is the same one when it is read with line numbers.
    plain = re.sub(r"\n\d+\t", "\n", text)
    digest = hmac.digest(key.encode(), plain.encode(errors="replace"), "sha256")
    return f"[masked:{''.join(string.ascii_lowercase[byte % 26] for byte in digest[:10])}]"


def without_placeholders(text: str) -> str:
    """For text that leaves its thread, where they stand for nothing."""
    return PLACEHOLDER.sub(MASKED, text)
