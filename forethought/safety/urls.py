"""Compares a URL with a rule's pattern part by part, so that a host cannot be faked in another part."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from forethought.system.addresses import parse_url

if TYPE_CHECKING:
    from httpx import URL


_DEFAULT_PORTS = {"http": 80, "https": 443}


class _Pattern(NamedTuple):
    scheme: str
    host: str
    port: str
    rest: str


def pins_origin(pattern: str) -> bool:
    parts = _split(pattern)
    return "*" not in parts.scheme + parts.host + parts.port


def allows_url(pattern: str, text: str) -> bool:
    if pattern in ("*", text):
        return True
    url, parts = parse_url(text), _split(pattern)
    if url is None or url.userinfo or ".." in re.split(r"[/\\]", unquote(url.path)):
        return False
    # "10.0.*" means addresses, and must not take in 10.0.example.com.
    if parts.host.endswith(".*") and not re.fullmatch(r"[\d.]+", url.host):
        return False
    port = parts.port or ("*" if parts.host == "*" else str(_DEFAULT_PORTS.get(url.scheme)))
    return _origin_matches(parts._replace(port=port), url) and _fits(url.raw_path.decode(), parts.rest or "/")


def catches_url(pattern: str, text: str) -> bool:
    url, parts = parse_url(text), _split(pattern)
    if _fits(text, pattern):
        return True
    if url is None or not _origin_matches(parts._replace(port=parts.port or "*"), url):
        return False
    paths = (url.raw_path.decode(), url.path, posixpath.normpath("/" + url.path.lstrip("/")))
    return any(_fits(path, parts.rest or "*") for path in paths)


def _split(pattern: str) -> _Pattern:
    scheme, _, address = pattern.partition("://") if "://" in pattern else ("*", "", pattern)
    authority, slash, path = address.partition("/")
    rest = slash + path
    # "https://example.com*" means the site, and must not take in example.com.evil.test.
    if authority.endswith("*"):
        authority, rest = re.sub(r"(?<=[^.:*])\*+$", "", authority), rest or "*"
    with_port = re.fullmatch(r"(.*):([\d*]+)", authority)
    host, port = with_port.groups() if with_port else (authority, "")
    return _Pattern(scheme.lower(), host.lower().strip("[]").rstrip("."), port, rest)


def _origin_matches(parts: _Pattern, url: "URL") -> bool:
    # Likewise "*example.com" must not take in badexample.com.
    domain = re.fullmatch(r"\*+([^.*].*)", parts.host)
    hosts = (domain[1], f"*.{domain[1]}") if domain else (parts.host,)
    return (
        _fits(url.scheme, parts.scheme)
        and any(_fits(name.rstrip("."), host) for name in (url.host, url.raw_host.decode()) for host in hosts)
        and _fits(str(url.port or _DEFAULT_PORTS.get(url.scheme)), parts.port)
    )


def _fits(text: str, pattern: str) -> bool:
    """Only * is a wildcard, since ? and [ are ordinary in a URL."""
    return fnmatchcase(text, re.sub(r"([?\[])", r"[\1]", pattern))
