"""Fetches a web page as text."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NotRequired
from urllib.parse import urljoin

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.system.threads import run_in_daemon_thread
from forethought.tools.base import StepContext
from forethought.tools.functions import tool
from forethought.tools.http import Answer, send
from forethought.tools.media import is_media

if TYPE_CHECKING:
    import httpx

MAX_PAGE_BYTES = 5_000_000


class Page(TypedDict):
    url: str
    status: int
    text: str
    json: NotRequired[Any]


@tool(effect="read", untrusted=True)
async def fetch_url(context: StepContext, url: str) -> Page:
    """Get a web page as text, or an API's JSON."""
    limit = min(MAX_PAGE_BYTES, context.result_bytes)
    answer = await send("GET", url, approved=context.approved, limit=limit, judge_redirect=context.judge_redirect)
    if is_media(answer.media_type) and context.read_media and not answer.response.is_error:
        text = await context.read_media(url, answer.media_type, answer.body)
        return {"url": str(answer.url), "status": answer.response.status_code, "text": text}
    if "html" not in answer.media_type and answer.flaw:
        context.cut["text"] = answer.flaw
    context.remarks.extend(answer.paging)
    return await run_in_daemon_thread(partial(_as_page, answer))


def _as_page(answer: Answer) -> Page:
    url, response, text = answer.url, answer.response, answer.text
    if "html" in answer.media_type:
        text = _as_markdown(answer.body, response.charset_encoding, url)
    if response.is_error:
        raise ToolError(f"{url} answered {answer.status}. {text[:500]}".strip())
    if "\0" in text or answer.media_type == "application/pdf":
        raise ToolError(f"{url} is {answer.media_type or 'binary data'}, not text. Download it with a shell command.")
    page: Page = {"url": str(url), "status": response.status_code, "text": text}
    if (data := answer.json()) is not None:
        page["json"] = data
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
