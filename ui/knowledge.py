"""Draws a part of the knowledge graph in Graphviz's language."""

from collections.abc import Collection

from forethought.memory.graph import Edge, Graph
from forethought.text.display import one_line, printable

MOST_EDGES = 80
# app.css colours a node or an edge by its class, for the theme in use.
_TONES = {"Agent": "info", "User": "info", "Entity": "good", "Tool": "info", "Gap": "warn"}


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
