"""The knowledge graph, queries on it, and the gaps in it."""

from collections.abc import Collection

import streamlit as st

from forethought import Edge, Graph
from forethought.text.display import one_line, printable
from forethought.ui.components.actions import offer
from forethought.ui.components.choices import draw_tabs
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import now
from forethought.ui.components.items import rows
from forethought.ui.components.tables import draw_rows
from forethought.ui.markup import ago, counted
from forethought.ui.rows import flattened
from forethought.ui.site import Page, Site
from forethought.ui.visit import Outcome

_LAYERS = {
    "Facts": ["Entity"],
    "Notes": ["Note", "Thread"],
    "Threads and tools": ["Agent", "Thread", "Tool"],
    "Gaps": ["Gap", "Thread"],
}
_QUERY = "MATCH (a)-[r:RELATES]->(b) RETURN a.name, r.relation, b.name LIMIT 25"

MOST_EDGES = 80
# app.css colours a node or an edge by its class, for the theme in use.
_TONES = {"Agent": "info", "User": "info", "Entity": "good", "Tool": "info", "Gap": "warn"}


def draw(site: Site) -> None:
    st.title("Knowledge", anchor=False)
    draw_tabs({"Graph": _graph, **({"Export": _export} if site.member else {"Cypher": _cypher}), "Gaps": _gaps}, site)


def _graph(site: Site) -> None:
    graph = site.runner.call(site.runner.agent.memory.graph())
    has_facts = any(node.label == "Entity" for node in graph.nodes.values())
    with st.container(horizontal=True, vertical_alignment="bottom"):
        near = st.text_input("Near", placeholder="Part of a name", width=240, key="near").strip()
        layers = st.pills(
            "Show", _LAYERS, selection_mode="multi", key="layers", default=["Facts"] if has_facts else list(_LAYERS)
        )
    edges = edges_shown(graph, {"User", *(label for layer in layers for label in _LAYERS[layer])}, near)
    if not edges:
        st.caption("There is nothing to draw.")
        return
    st.graphviz_chart(as_dot(graph, edges[-MOST_EDGES:]))
    cut = f"The latest {MOST_EDGES} of {len(edges):,} edges. " * (len(edges) > MOST_EDGES)
    st.caption(f"{cut}A dashed edge comes from untrusted text.")


def _cypher(site: Site) -> None:
    kept = site.visit.kept

    def ask(values: Values) -> Outcome:
        kept["rows"] = None
        kept["rows"] = found = site.runner.call(site.runner.agent.memory.cypher(values["query"]))
        return Outcome(f"{counted(len(found), 'row')} at {now()}.", "info")

    with form("cypher") as fields:
        fields.area("query", "A query that only reads", _QUERY, also=[""])
        fields.submit("Run the query", ask, resets=False, type="primary")
    with st.container():
        if kept.get("rows"):
            draw_rows(flattened(kept["rows"]))
    _export(site)


def _export(site: Site) -> None:
    call, memory = site.runner.call, site.runner.agent.memory
    if st.toggle("Export the graph", key="exporting"):
        with st.container(horizontal=True):
            offer("For Neo4j", call(memory.export("neo4j")), "graph.cypher", "neo4j", "secondary")
            offer("For Memgraph", call(memory.export("memgraph")), "graph.cypherl", "memgraph", "secondary")


def _gaps(site: Site) -> None:
    memory = site.runner.agent.memory
    for gap, row in rows(site, "gap", site.runner.call(memory.gaps()), lambda one: one.id, "No gap is open."):
        with row.showing(gap.request, gap.detail, {gap.kind: "warn"}, ago(gap.at)):
            row.link("Trace", "trace", thread=gap.thread_id, turn=str(gap.turn))
            row.call("Close", "The gap is closed.", memory.close_gap, gap.id)


PAGE = Page("Knowledge", "hub", draw, order=35, for_members=True)


def edges_shown(graph: Graph, labels: Collection[str], near: str) -> list[Edge]:
    """Those between nodes of these labels, that touch a node whose name has `near`."""
    return [
        edge
        for edge in graph.edges
        if (ends := [graph.nodes[edge.start], graph.nodes[edge.end]])
        if all(node.label in labels for node in ends)
        if any(near.casefold() in node.properties["name"].casefold() for node in ends)
    ]


def as_dot(graph: Graph, edges: list[Edge]) -> str:
    numbers = {id: n for n, id in enumerate(dict.fromkeys(id for edge in edges for id in (edge.start, edge.end)))}
    lines = [
        'graph [rankdir=LR, bgcolor="transparent"]',
        'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12]',
        'edge [fontname="Helvetica", fontsize=11]',
    ]
    for id, number in numbers.items():
        node = graph.nodes[id]
        lines.append(
            f'{number} [label={_label(node.properties["name"])}, class="is-{_TONES.get(node.label, "plain")}"]'
        )
    for edge in edges:
        look = ', style=dashed, class="is-warn"' if edge.properties.get("untrusted") else ""
        label = _label(edge.properties.get("relation") or edge.type.lower())
        lines.append(f"{numbers[edge.start]} -> {numbers[edge.end]} [label={label}{look}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _label(text: str) -> str:
    return '"' + printable(one_line(text, 40)).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
