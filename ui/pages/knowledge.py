"""The knowledge graph, queries on it, and the gaps in it."""

import streamlit as st

from forethought.ui.components.downloads import offer
from forethought.ui.components.forms import Values, form
from forethought.ui.components.html import now
from forethought.ui.components.items import rows
from forethought.ui.components.tables import draw_rows
from forethought.ui.components.tabs import draw_tabs
from forethought.ui.knowledge import MOST_EDGES, as_dot, edges_shown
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
