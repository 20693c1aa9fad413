"""What is connected, how each tool is doing, and the operations that wait for approval."""

from collections.abc import Iterator
from functools import partial

import streamlit as st

from forethought import ApiInfo, Candidate
from forethought.errors import faulty
from forethought.text.display import one_line
from forethought.text.words import valid_name
from forethought.ui.components.actions import action, draw_outcome
from forethought.ui.components.choices import draw_tabs
from forethought.ui.components.forms import Values, form
from forethought.ui.components.items import Row, rows
from forethought.ui.markup import counted, duration
from forethought.ui.site import Page, Site
from forethought.ui.visit import Outcome

REFRESH_SECONDS = 4
_EFFECTS = {"read": "good", "write": "warn", "external": "bad"}
_KINDS = {"mcp": "MCP server", "openapi": "REST API", "agents": "A2A"}


def draw(site: Site) -> None:
    with st.container(width=900):
        st.title("Tools", anchor=False)
        draw_tabs({"Tools": _tools, "Connections": _sources, "Candidates": _candidates}, site)


def _tools(site: Site) -> None:
    call, agent = site.runner.call, site.runner.agent
    query = st.text_input("Filter the tools", placeholder="By name, description or origin", key="tool-filter").lower()
    records = {record.tool: record for record in call(agent.learning.tools())}
    down = {source.name for source in call(agent.tools.sources()) if source.error}
    tools = [one for one in call(agent.tools.list()) if _has(query, one.name, one.description, one.origin)]
    tools.sort(key=lambda tool: tool.builtin)
    # Nothing here takes a row away, so the list may follow what is approved or connected.
    name = f"tool:{query}:{hash(tuple(tool.name for tool in tools))}"
    for tool, row in rows(site, name, tools, lambda one: one.name, "There is no such tool."):
        badges = {tool.effect: _EFFECTS[tool.effect], "built-in" if tool.builtin else tool.origin or "yours": "info"}
        badges |= {"unavailable": "bad"} if tool.origin in down else {}
        notes = ["not called yet"]
        if record := records.get(tool.name):
            badges |= {"failing": "bad"} if record.is_failing else {}
            notes = [f"{record.successes:,} of {counted(record.calls, 'call')} worked", duration(record.median_seconds)]
            notes += [f"best defaults: {one_line(record.defaults)}"] * bool(record.defaults)
        with row.showing(tool.name, tool.description, badges, " · ".join(notes)):
            if record:
                forget = row.saying("Its record is forgotten.", agent.learning.forget_tool, tool.name)
                warning = "Its counts and times go for good, with the defaults that were learned from them."
                row.confirm("Forget its record", partial(str, warning), "Forget it", forget)


@st.fragment(run_every=REFRESH_SECONDS)
def _sources(site: Site) -> None:
    sources = site.runner.call(site.runner.agent.tools.sources())
    if_none = "Nothing is connected. List MCP servers in the home's `mcp.json`, or import an API under Candidates."
    name = f"source:{[source.name for source in sources]}"
    for source, row in rows(site, name, sources, lambda one: f"{one.kind}-{one.name}", if_none):
        badges = {_KINDS[source.kind]: "info"}
        if source.kind == "mcp":
            badges |= {"unavailable": "bad"} if source.error else {"connected": "good"}
        with row.showing(source.name, source.error or "", badges, counted(source.tools, "tool")):
            pass


def _candidates(site: Site) -> None:
    call, apis = site.runner.call, site.runner.agent.apis
    _import_form(site, imported := call(apis.list()))
    with st.container():
        for api, row in rows(site, "api", imported, lambda one: f"{one.first_name}-{one.spec}", ""):
            _api(site, api, row)

    def scan() -> Outcome:
        found = call(apis.scan())
        said = f"{counted(len(found.candidates), 'operation')} new or changed."
        return Outcome("\n".join([*found.errors, said]), "bad" if found.errors else "good")

    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input(
            "Filter the operations", placeholder="By name, API, address or status", key="filter"
        ).lower()
        action("Scan again", "scan", scan)
    draw_outcome("scan")
    every = call(apis.candidates())
    found = [one for one in every if _has(query, one.name, one.api, one.request, one.status)]
    found.sort(key=lambda one: (one.status != "changed", -(one.relevance or 0)))
    name = f"operation:{query}:{hash(tuple((one.name, one.version) for one in every))}"
    if_none = "No imported operation is here. One cannot run until you approve it."
    for candidate, row in rows(site, name, found, lambda one: f"{one.name}-{one.version}", if_none):
        _candidate(site, candidate, row)


def _import_form(site: Site, imported: list[ApiInfo]) -> None:
    call, agent = site.runner.call, site.runner.agent

    def add(values: Values) -> Outcome:
        if not (spec := values["spec"].strip()):
            raise faulty("spec", "is empty.")
        place, name = (
            spec if "://" in spec else str((agent.settings.workspace / spec).resolve()),
            values["name"].strip(),
        )
        if any(name and one.name == valid_name(name) and one.spec != place for one in imported):
            raise faulty("name", f'There is an API "{name}" already. Choose another name, or remove that one.')
        added = call(agent.apis.add(place, name or None, base_url=values["base_url"].strip()))
        api = next(one for one in call(agent.apis.list()) if one.name == added[0].api)
        said = f"{api.name} is imported, with {counted(api.operations, 'operation')}."
        notices = [*(change for old in imported if old.name == api.name for change in _losses(old, api)), *api.notices]
        return Outcome("\n".join([said, *notices]), "warn" if notices else "good")

    with form("import") as fields:
        spec, server, name = st.columns([3, 2, 2])
        with spec:
            fields.text("spec", "OpenAPI document", placeholder="A URL, or a file in the workspace", also=[""])
        with server:
            fields.text("base_url", "Server", placeholder="The document's own")
        with name:
            fields.text("name", "Name", placeholder="Made from its title")
        fields.submit("Import", add, type="primary")


def _losses(old: ApiInfo, new: ApiInfo) -> Iterator[str]:
    if new.base_url != old.base_url:
        was, now = (one.base_url or "the document's own" for one in (old, new))
        yield f"Its server was {was}, and is now {now}."
    if (lapsed := old.approved - new.approved) > 0:
        yield f"That has ended {counted(lapsed, 'approval')}."


def _api(site: Site, one: ApiInfo, row: Row) -> None:
    call, apis = site.runner.call, site.runner.agent.apis

    def rename(values: Values) -> str:
        call(apis.rename(one.name, values["name"].strip()))
        return "Renamed."

    def warning() -> str:
        is_a_setting = one.name in call(site.runner.agent.setup.settings()).registries
        back = " The setting registries names it, so a scan brings it back." * is_a_setting
        going = f"{counted(one.operations, 'operation')} and {counted(one.approved, 'approval')}"
        return f"Its {going} go for good, and plans that call them will fail.{back}"

    lines = [one.spec, *[f"Server: {one.base_url}"] * bool(one.base_url), *one.notices]
    badges = {"REST API": "info"} | ({"incomplete": "warn"} if one.notices else {})
    with row.showing(
        one.name, "\n".join(lines), badges, f"{one.approved} of {counted(one.operations, 'operation')} approved"
    ):
        popover = st.popover("Rename", type="tertiary", key=f"renaming-{row.key}", disabled=row.is_gone)
        with popover, form(f"rename-{row.key}") as fields:
            fields.text("name", "New name", one.name, also=[""])
            fields.submit("Rename the API", rename)
        row.confirm(
            "Remove", warning, "Remove the API", row.saying(f"The API {one.name} is removed.", apis.remove, one.name)
        )


def _candidate(site: Site, one: Candidate, row: Row) -> None:
    apis, tone = site.runner.agent.apis, "good" if one.status == "approved" else "warn"
    badges: dict[str, str] = {one.status: tone, one.effect: _EFFECTS[one.effect]}
    badges |= {} if one.relevance is None else {f"relevance {one.relevance} of 3": "info"}
    with row.showing(
        one.name, f"{one.request}\n{one.description}", badges, " · ".join(filter(None, [one.api, one.risk]))
    ):
        if one.status == "approved":
            row.call("Revoke", "Revoked.", apis.revoke, one.name)
        else:
            row.call("Approve", "Approved.", apis.approve, one)


def _has(query: str, *texts: str) -> bool:
    return all(word in " ".join(texts).lower() for word in query.split())


PAGE = Page("Tools", "handyman", draw, order=36)
