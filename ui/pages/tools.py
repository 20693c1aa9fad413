"""What is connected, how each tool is doing, and the operations that wait for approval."""

import streamlit as st

from forethought import Candidate
from forethought.display import one_line
from forethought.ui.components.html import callout, errors_shown
from forethought.ui.components.items import act, item, some
from forethought.ui.components.tabs import draw_tabs
from forethought.ui.markup import counted, duration
from forethought.ui.site import Page, Site

_EFFECTS = {"read": "good", "write": "warn", "external": "bad"}
_KINDS = {"mcp": "MCP server", "openapi": "REST API", "agents": "A2A"}


def draw(site: Site) -> None:
    with st.container(width=900):
        st.title("Tools", anchor=False)
        draw_tabs({"Tools": _tools, "Connections": _sources, "Candidates": _candidates}, site)


def _tools(site: Site) -> None:
    call, agent = site.runner.call, site.runner.agent
    query = st.text_input("Filter the tools", placeholder="By name, description or origin").strip().lower()
    records = {record.tool: record for record in call(agent.learning.tools())}
    down = {source.name for source in call(agent.tools.sources()) if source.error}
    tools = [
        tool for tool in call(agent.tools.list()) if query in f"{tool.name} {tool.description} {tool.origin}".lower()
    ]
    for tool in some(sorted(tools, key=lambda tool: tool.builtin), "tools", "There is no such tool."):
        badges = {tool.effect: _EFFECTS[tool.effect], "built-in" if tool.builtin else tool.origin or "yours": "info"}
        badges |= {"unavailable": "bad"} if tool.origin in down else {}
        notes = ["not called yet"]
        if record := records.get(tool.name):
            badges |= {"failing": "bad"} if record.is_failing else {}
            notes = [f"{record.successes:,} of {counted(record.calls, 'call')} worked", duration(record.median_seconds)]
            notes += [f"best defaults: {one_line(record.defaults)}"] * bool(record.defaults)
        with item(f"tool-{tool.name}", tool.name, tool.description, badges, " · ".join(notes)):
            if record:
                act(site, "Forget its record", f"tool-{tool.name}", agent.learning.forget_tool, tool.name)


def _sources(site: Site) -> None:
    sources = site.runner.call(site.runner.agent.tools.sources())
    if_none = "Nothing is connected. List MCP servers in the home's `mcp.json`, or import an API under Candidates."
    for source in some(sources, "sources", if_none):
        badges = {_KINDS[source.kind]: "info"}
        if source.kind == "mcp":
            badges |= {"unavailable": "bad"} if source.error else {"connected": "good"}
        with item(
            f"{source.kind}-{source.name}", source.name, source.error or "", badges, counted(source.tools, "tool")
        ):
            pass


def _candidates(site: Site) -> None:
    call, apis = site.runner.call, site.runner.agent.apis
    with st.form("import", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        spec = st.text_input("OpenAPI document", placeholder="A URL, or a file in the workspace").strip()
        base_url = st.text_input("Server", placeholder="The document's own").strip()
        if st.form_submit_button("Import", type="primary") and spec:
            with errors_shown():
                place = spec if "://" in spec else site.runner.agent.settings.workspace / spec
                call(apis.add(place, base_url=base_url))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input("Filter the operations", placeholder="By name, address or status").strip().lower()
        errors = call(apis.scan()).errors if st.button("Scan again") else []
    for error in errors:
        callout(error)
    found = [one for one in call(apis.candidates()) if query in f"{one.name} {one.request} {one.status}".lower()]
    found.sort(key=lambda one: (one.status != "changed", -(one.relevance or 0)))
    for candidate in some(found, "candidates", "No imported operation is here. One cannot run until you approve it."):
        _candidate(site, candidate)


def _candidate(site: Site, one: Candidate) -> None:
    apis, key = site.runner.agent.apis, f"{one.name}-{one.version}"
    tone = "good" if one.status == "approved" else "warn"
    badges: dict[str, str] = {one.status: tone, one.effect: _EFFECTS[one.effect]}
    badges |= {} if one.relevance is None else {f"relevance {one.relevance} of 3": "info"}
    with item(key, one.name, f"{one.request}\n{one.description}", badges, one.risk):
        if one.status == "approved":
            act(site, "Revoke", key, apis.revoke, one.name)
        else:
            act(site, "Approve", key, apis.approve, one)


PAGE = Page("Tools", "handyman", draw, order=36)
