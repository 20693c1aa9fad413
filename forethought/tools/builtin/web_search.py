"""`web_search`, through the provider that the settings name."""

import html
import json
import re
from typing import Any
from urllib.parse import urlencode

from forethought.config.settings import Settings
from forethought.config.sources import credential
from forethought.errors import ToolError
from forethought.state.shapes import TEXT, object_of
from forethought.text.display import short_text
from forethought.tools.base import StepContext, Tool
from forethought.tools.foreign_schemas import as_declared
from forethought.tools.http import Request

USUAL_COUNT = 5
MOST_RESULTS = 20
SNIPPET_CHARACTERS = 500
_PARAMETERS = object_of({"query": TEXT, "count": {"type": "integer", "minimum": 1, "maximum": MOST_RESULTS}}, ["query"])
_RESULT = object_of(
    {"results": {"type": "array", "items": object_of(dict.fromkeys(("title", "url", "snippet"), TEXT))}}
)


def web_search(settings: Settings) -> Tool:
    async def run(arguments: dict[str, Any], context: StepContext) -> dict[str, Any]:
        count = min(int(as_declared(arguments, _PARAMETERS).get("count", USUAL_COUNT)), MOST_RESULTS)
        request = await _request(settings, arguments["query"], count)
        reply = request.masked((await request.send(context)).json())
        if not isinstance(reply, dict):
            raise ToolError(f"{settings.search.provider} did not answer with JSON. Check search.url.")
        return {"results": list(map(_result, (reply.get("web") or reply).get("results", [])[:count]))}

    return Tool(
        name="web_search",
        description="Search the web.",
        parameters=_PARAMETERS,
        run=run,
        effect="read",
        result_schema=_RESULT,
        source="outside",
        builtin=True,
        tunable={"count": [3, USUAL_COUNT, 10]},
    )


async def _request(settings: Settings, query: str, count: int) -> Request:
    provider, url = settings.search.provider, settings.search.url
    if provider == "searxng":
        if not url:
            raise ToolError("Set search.url to the address of your SearXNG server.")
        address = f"{url.rstrip('/').removesuffix('/search')}/search?{urlencode({'q': query, 'format': 'json'})}"
        return Request("GET", address, if_unauthorised="Add json to search.formats in SearXNG's settings.yml.")
    key = await credential(settings, f"{provider}_API_KEY".upper())
    if provider == "brave":
        address = f"{url or 'https://api.search.brave.com/res/v1/web/search'}?{urlencode({'q': query, 'count': count})}"
        return Request("GET", address, {"Accept": "application/json", "X-Subscription-Token": key}, secrets=(key,))
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    body = json.dumps({"query": query, "max_results": count}).encode()
    return Request("POST", url or "https://api.tavily.com/search", headers, body, (key,))


def _result(found: dict[str, Any]) -> dict[str, str]:
    # Brave marks the words that match, and escapes the rest as HTML.
    snippet = found.get("content") or html.unescape(re.sub(r"</?strong>", "", found.get("description") or ""))
    title = short_text(found.get("title"), SNIPPET_CHARACTERS)
    return {"title": title, "url": str(found.get("url", "")), "snippet": short_text(snippet, SNIPPET_CHARACTERS)}
