"""Sends a request without letting it, or a redirect, reach into the local network, and says what its failure means."""

import base64
import json
import re
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from forethought.errors import NeedsApproval, OutcomeUnknown, ToolError, ToolRefused, TryLater
from forethought.state.operations import READING_METHODS
from forethought.state.placeholders import without_secrets
from forethought.system.addresses import address_kind
from forethought.system.threads import run_in_daemon_thread
from forethought.text.decoding import decode
from forethought.text.headers import linked_pages, retry_after
from forethought.tools.base import StepContext

if TYPE_CHECKING:
    import httpx


MAX_REDIRECTS = 10
CONNECT_SECONDS = 10
READ_SECONDS = 60

# A gateway gave up on the server behind it, which may have acted all the same.
GATEWAY_FAILURES = (502, 504)
ERROR_CHARACTERS = 500
PAGING_CHARACTERS = 4000
_PAGING = re.compile(
    r"content-range|retry-after"
    r"|([\w-]+-)?(total(-?(count|pages|items|results|records))?|pages?|paging|pagination(-[\w-]+)?|page-\w+"
    r"|cursor|continuation(-?token)?|next-(page-?)?(token|link|offset|range)|has-more)"
)


@dataclass(frozen=True)
class Answer:
    url: "httpx.URL"
    response: "httpx.Response"
    body: bytes

    @property
    def media_type(self) -> str:
        return str(self.response.headers.get("content-type", "")).partition(";")[0].strip().lower()

    @cached_property
    def text(self) -> str:
        if not self.response.charset_encoding and (read := decode(self.body)):
            return read.text
        return self.body.decode(self.response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")

    @cached_property
    def flaw(self) -> str | None:
        """Why `text` does not give the body as it was sent."""
        codec = self.response.encoding or "utf-8"
        marks = self.text.count("\ufffd")
        # A body may hold the replacement character itself.
        is_garbled = marks > 0 and self.body.decode(codec, errors="ignore").count("\ufffd") < marks
        return "The body is not text. Download it with a shell command." if is_garbled or "\0" in self.text else None

    @property
    def status(self) -> str:
        return f"{self.response.status_code} {self.response.reason_phrase}".strip()

    @property
    def paging(self) -> list[str]:
        """What its headers say of other pages, so that a first page is not taken for all."""
        headers, links = self.response.headers, linked_pages(self.response.headers.get("link", ""))
        said = [f"{name}: {value}" for name, value in headers.items() if _PAGING.fullmatch(name)]
        said += [f"{relation} page: {url}" for relation, url in links.items()]
        more = "This is one page, and there are more. " * ("next" in links)
        return [f"{more}The headers say: {'; '.join(one[:PAGING_CHARACTERS] for one in said[:20])}"] if said else []

    def json(self) -> Any:
        """None if it is not JSON."""
        if "json" in self.media_type or self.text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return json.loads(self.text)
        return None


async def send(
    method: str,
    url: str,
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    *,
    approved: bool,
    limit: int,
    judge_redirect: Callable[[str], Awaitable[None]] | None = None,
) -> Answer:
    """Only a GET follows redirects, and the headers go to the first origin alone."""
    transport = await run_in_daemon_thread(_new_transport)
    import httpx

    timeout = httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS)
    try:
        first = target = httpx.URL(url.strip())
        for _ in range(MAX_REDIRECTS + 1):
            addresses = await _resolve(target)
            check_addresses(target, addresses, first, approved)
            is_home = (target.scheme, target.netloc) == (first.scheme, first.netloc)
            requests = _requests(method, target, (headers or {}) if is_home else {}, body, addresses, timeout)
            async with aclosing(await _first_reply(transport, requests)) as response:
                if not response.has_redirect_location or method != "GET":
                    return Answer(target, response, await _read_body(response, target, limit))
                target = target.join(response.headers["location"])
            if judge_redirect:
                await judge_redirect(str(target))
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        failed = "could not be fetched" if method == "GET" else f"did not answer the {method}"
        raise ToolError(f"{url} {failed}: {str(error) or type(error).__name__}.") from error
    finally:
        await transport.aclose()
    raise ToolError(f"{url} redirects more than {MAX_REDIRECTS} times.")


def _new_transport() -> "httpx.AsyncHTTPTransport":
    """This reads files, so it blocks. A bare transport uses no proxy, which would look names up anew."""
    import httpx

    return httpx.AsyncHTTPTransport()


def check_addresses(target: "httpx.URL", addresses: list[str], first: "httpx.URL", approved: bool) -> None:
    """Raise unless every address of the target may be contacted, on the way from the URL that the step named."""
    kinds = {address_kind(address) for address in addresses}
    if "link_local" in kinds:
        raise ToolRefused(f"{target.host} is a link-local or cloud metadata address, which is never fetched.")
    if kinds == {"public"}:
        return
    if (target.host, _port(target)) != (first.host, _port(first)):
        raise ToolRefused(
            f"{first.host} redirects to the private address {target.netloc.decode()}. Fetch it directly if meant."
        )
    if not approved:
        raise NeedsApproval(f"{target.host} is on this machine or a private network.")


def _port(url: "httpx.URL") -> int:
    return url.port or (443 if url.scheme == "https" else 80)


async def _resolve(url: "httpx.URL") -> list[str]:
    if url.scheme not in ("http", "https") or not url.host or not 0 < _port(url) < 65536:
        raise ToolError(f"{url} is not a web address. Give one that starts with http:// or https://.")
    look_up = partial(socket.getaddrinfo, url.raw_host.decode(), _port(url), type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in await run_in_daemon_thread(look_up)))


def _requests(
    method: str,
    url: "httpx.URL",
    given: Mapping[str, str],
    body: bytes,
    addresses: list[str],
    timeout: "httpx.Timeout",
) -> list["httpx.Request"]:
    """One for each checked address, since a second look-up of the name could give another."""
    import httpx

    headers = httpx.Headers({"User-Agent": "forethought", "Accept": "*/*"})
    if url.userinfo:
        headers["Authorization"] = basic_authorization(f"{url.username}:{url.password}")
    for name, value in given.items():
        if not (name + value).isprintable() or not (name + value).isascii():
            raise ToolError(f"The header {name!r} has a line break or a character that is not ASCII.")
        if name.lower() not in ("content-length", "transfer-encoding"):
            headers[name] = value.strip()
    # A kept connection is found by address, and would skip the certificate check for the next name there.
    headers.update({"Host": url.netloc.decode(), "Connection": "close", "Accept-Encoding": "gzip"})
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": timeout.as_dict()}
    return [
        httpx.Request(method, url.copy_with(host=address), headers=headers, content=body, extensions=extensions)
        for address in addresses
    ]


def basic_authorization(name_and_password: str) -> str:
    return f"Basic {base64.b64encode(name_and_password.encode()).decode()}"


async def _first_reply(transport: "httpx.AsyncHTTPTransport", requests: list["httpx.Request"]) -> "httpx.Response":
    import httpx

    for request in requests[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await transport.handle_async_request(request)
    return await transport.handle_async_request(requests[-1])


async def _read_body(response: "httpx.Response", url: "httpx.URL", limit: int) -> bytes:
    # One chunk in a stronger or a nested compression could fill the memory before its size is seen.
    if (packing := response.headers.get("content-encoding", "").lower()) in ("br", "zstd") or "," in packing:
        raise UnreadBody(f"{url} is compressed with {packing}, which was not asked for.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise UnreadBody(f"{url} is larger than the limit of {limit:,} bytes. Download it with a shell command.")
    return bytes(body)


class UnreadBody(ToolError):
    """The server has answered, so whatever the request does may have been done."""


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    secrets: tuple[str, ...] = ()
    # Added to the error of a 401 or 403.
    if_unauthorised: str = ""

    async def send(self, context: StepContext, approved: bool = True) -> Answer:
        """`approved` lets it reach a private address, which the user has done by naming the service."""
        try:
            parts = (self.method, self.url, self.headers, self.body)
            answer = await send(
                *parts, approved=approved, limit=context.result_bytes, judge_redirect=context.judge_redirect
            )
        except ToolError as error:
            has_acted = isinstance(error, UnreadBody) and self.method not in READING_METHODS
            raise (OutcomeUnknown if has_acted else type(error))(self.masked(str(error))) from error
        status = answer.response.status_code
        if answer.response.is_error:
            said = self.masked(answer.text[: 2 * ERROR_CHARACTERS])[:ERROR_CHARACTERS]
            advice = self.if_unauthorised if status in (401, 403) else ""
            if (seconds := retry_after(answer.response.headers)) is not None:
                advice += f" Retry-After: wait {seconds:.0f} seconds before the next call."
            message = self.masked(f"{self.method} {self.url} answered {answer.status}. {said} {advice.strip()}".strip())
            if seconds is not None and status not in GATEWAY_FAILURES:
                raise TryLater(message, seconds)
            raise (OutcomeUnknown if status in GATEWAY_FAILURES else ToolError)(message)
        return answer

    def masked(self, value: Any) -> Any:
        return without_secrets(value, self.secrets)


def readable_text(answer: Answer) -> str:
    is_binary = "\0" in answer.text
    return f"({len(answer.body):,} bytes of {answer.media_type or 'binary data'})" if is_binary else answer.text
