"""Draws a part of the knowledge graph in Graphviz's language."""

from collections.abc import Collection

from forethought.display import one_line, printable
from forethought.memory.graph import Edge, Graph

MOST_EDGES = 80
_FILLS = {
    "Agent": "#c9cbf7",
    "User": "#c9cbf7",
    "Entity": "#c7ecd9",
    "Thread": "#e2e4ea",
    "Tool": "#c5ebf0",
    "Gap": "#f8dfb0",
    "Note": "#f7f1c4",
    "Episode": "#e2e4ea",
}
# Readable on a light page and on a dark one.
_LINE, _UNTRUSTED = "#8389a0", "#dd9a2b"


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
        'node [shape=box, style="rounded,filled", penwidth=0, fontname="Helvetica", fontsize=12, fontcolor="#1d2030"]',
        f'edge [fontname="Helvetica", fontsize=10, color="{_LINE}", fontcolor="{_LINE}"]',
    ]
    for id, number in numbers.items():
        node = graph.nodes[id]
        lines.append(f'{number} [label={_label(node.properties["name"])}, fillcolor="{_FILLS[node.label]}"]')
    for edge in edges:
        look = f', style=dashed, color="{_UNTRUSTED}"' if edge.properties.get("untrusted") else ""
        label = _label(edge.properties.get("relation") or edge.type.lower())
        lines.append(f"{numbers[edge.start]} -> {numbers[edge.end]} [label={label}{look}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _label(text: str) -> str:
    return '"' + printable(one_line(text, 40)).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
