"""Fetches a web page without letting its address, or a redirect, reach into the local network."""

import base64
import json
import socket
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NotRequired
from urllib.parse import urljoin

from typing_extensions import TypedDict

from forethought.errors import NeedsApproval, ToolError, ToolRefused
from forethought.tools.addresses import address_kind
from forethought.tools.base import StepContext
from forethought.tools.functions import tool
from forethought.tools.threads import run_in_daemon_thread

if TYPE_CHECKING:
    import httpx

MAX_PAGE_BYTES = 5_000_000
MAX_REDIRECTS = 10
CONNECT_SECONDS = 10
READ_SECONDS = 60


class Page(TypedDict):
    url: str
    status: int
    text: str
    json: NotRequired[Any]


@tool(effect="read", untrusted=True)
async def fetch_url(context: StepContext, url: str) -> Page:
    """Get a web page as text, or an API's JSON."""
    transport = await run_in_daemon_thread(_new_transport)
    import httpx

    timeout = httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS)
    try:
        first = target = httpx.URL(url.strip())
        for _ in range(MAX_REDIRECTS + 1):
            addresses = await _resolve(target)
            check_addresses(target, addresses, first, context.approved)
            async with aclosing(await _get(transport, target, addresses, timeout)) as response:
                if not response.has_redirect_location:
                    body = await _read_body(response, target, min(MAX_PAGE_BYTES, context.result_bytes))
                    return await run_in_daemon_thread(partial(_as_page, target, response, body))
                target = target.join(response.headers["location"])
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        raise ToolError(f"{url} could not be fetched: {str(error) or type(error).__name__}.") from error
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


async def _get(
    transport: "httpx.AsyncHTTPTransport", url: "httpx.URL", addresses: list[str], timeout: "httpx.Timeout"
) -> "httpx.Response":
    """Connect to a checked address, since a second look-up of the name could give another."""
    import httpx

    # A kept connection is found by address, and would skip the certificate check for the next name there.
    headers = {"Host": url.netloc.decode(), "User-Agent": "forethought", "Accept": "*/*", "Connection": "close"}
    headers["Accept-Encoding"] = "gzip"
    if url.userinfo:
        headers["Authorization"] = "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": timeout.as_dict()}
    *others, last = (
        httpx.Request("GET", url.copy_with(host=address), headers=headers, extensions=extensions)
        for address in addresses
    )
    for request in others:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await transport.handle_async_request(request)
    return await transport.handle_async_request(last)


async def _read_body(response: "httpx.Response", url: "httpx.URL", limit: int) -> bytes:
    # One chunk in a stronger or a nested compression could fill the memory before its size is seen.
    if (packing := response.headers.get("content-encoding", "").lower()) in ("br", "zstd") or "," in packing:
        raise ToolError(f"{url} is compressed with {packing}, which was not asked for.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise ToolError(f"{url} is larger than the limit of {limit:,} bytes. Download it with a shell command.")
    return bytes(body)


def _as_page(url: "httpx.URL", response: "httpx.Response", body: bytes) -> Page:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    text = body.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    if "html" in media_type:
        text = _as_markdown(body, response.charset_encoding, url)
    if response.is_error:
        raise ToolError(f"{url} answered {response.status_code} {response.reason_phrase}. {text[:500]}".strip())
    if "\0" in text or media_type == "application/pdf":
        raise ToolError(f"{url} is {media_type or 'binary data'}, not text. Download it with a shell command.")
    page: Page = {"url": str(url), "status": response.status_code, "text": text}
    if "json" in media_type or text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            page["json"] = json.loads(text)
    return page


def _as_markdown(html: bytes, encoding: str | None, url: "httpx.URL") -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser", from_encoding=encoding)
    for element in soup(["script", "style", "template", "svg"]):
        element.extract()
    for image in soup("img"):
        image.replace_with(str(image.get("alt", "")))
    # A later step can only follow a link that is whole.
    for link in soup("a", href=True):
        with suppress(ValueError):
            link["href"] = urljoin(str(url), str(link["href"]))
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    try:
        return str(converter.convert_soup(soup)).strip()
    except RecursionError:
        return soup.get_text("\n", strip=True)
