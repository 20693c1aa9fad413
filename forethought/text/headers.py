"""Reads the HTTP headers that say when to try again, and where the next page is."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds from now."""
    for name, a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / a_second
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def linked_pages(link: str) -> dict[str, str]:
    """The addresses in a Link header that lead to other pages of a list, by their relation."""
    return {
        relation: url
        for url, parameters in re.findall(r"<([^<>]*)>([^<]*)", link)
        for quoted, bare in re.findall(r';\s*rel\s*=\s*(?:"([^"]*)"|(\w+))', parameters.lower())
        for relation in (quoted or bare).split()
        if relation in ("next", "prev", "last")
    }
