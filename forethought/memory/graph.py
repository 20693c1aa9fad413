"""The knowledge graph, drawn afresh from the record, and its export."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import func, select

from forethought.memory.gaps import read_gaps
from forethought.state.memories import USER, Memory
from forethought.storage.forgotten import forgotten_where
from forethought.storage.memories import Memories, plain
from forethought.storage.tables import events, runs, threads, tool_calls

Dialect = Literal["neo4j", "memgraph"]


class Node(BaseModel):
    id: str
    label: str
    properties: dict[str, Any]


class Edge(BaseModel):
    type: str
    start: str
    end: str
    properties: dict[str, Any] = {}


class Graph(BaseModel):
    nodes: dict[str, Node] = {}
    edges: list[Edge] = []

    def node(self, label: str, key: object, name: str, **properties: Any) -> str:
        id = f"{label.lower()}:{key}"
        self.nodes.setdefault(id, Node(id=id, label=label, properties={"name": name, **properties}))
        return id

    def edge(self, start: str, type: str, end: str, **properties: Any) -> None:
        if start in self.nodes and end in self.nodes:
            self.edges.append(Edge(type=type, start=start, end=end, properties=properties))


def read_graph(memories: Memories) -> Graph:
    graph, user, calls = Graph(), memories.user, tool_calls.c
    agent, person = graph.node("Agent", "forethought", "Forethought"), graph.node("User", user, user)
    graph.edge(agent, "SERVES", person)
    used = select(calls.thread_id, calls.tool, func.count()).filter_by(user=user).group_by(calls.thread_id, calls.tool)
    with memories.database.read() as connection:
        # A thread's title is the start of its first request.
        forgotten = forgotten_where(connection, events.c.user == user)
        first_turns = connection.execute(select(runs.c.thread_id, runs.c.id).filter_by(user=user, number=1))
        unnamed = {thread for thread, run_id in first_turns if forgotten.get(run_id) == "turn"}
        for id, title in connection.execute(select(threads.c.id, threads.c.title).filter_by(user=user)):
            graph.edge(person, "STARTED", graph.node("Thread", id, id if id in unnamed else title))
        for thread, tool, count in connection.execute(used):
            graph.edge(f"thread:{thread}", "USED", graph.node("Tool", tool, tool), calls=count)
    for gap in read_gaps(memories.database, user, closed_too=True):
        node = graph.node("Gap", gap.id, gap.request, kind=gap.kind, open=gap.closed_by is None, at=gap.at)
        graph.edge(f"thread:{gap.thread_id}", "RAISED", node)
    mentions = {(one.thread_id, end): None for one in reversed(memories.latest()) for end in _add(graph, one, person)}
    for thread, entity in mentions:
        if thread and entity != person:
            graph.edge(f"thread:{thread}", "MENTIONS", entity)
    return graph


def _add(graph: Graph, memory: Memory, person: str) -> list[str]:
    """Gives the ends of a fact."""
    origin = memory.model_dump(include={"source", "at", "confidence"}) | {"untrusted": memory.untrusted}
    if not memory.subject:
        node = graph.node(memory.kind.capitalize(), memory.id, memory.text, memory=memory.id, **origin)
        graph.edge(f"thread:{memory.thread_id}" if memory.thread_id else person, "HOLDS", node)
        return []
    start, end = (
        person if plain(name) == USER else graph.node("Entity", plain(name), name)
        for name in (memory.subject, memory.object)
    )
    type = "CAUSES" if memory.kind == "cause" else "RELATES"
    graph.edge(start, type, end, relation=memory.relation, memory=memory.id, **origin)
    return [start, end]


def as_statements(graph: Graph, dialect: Dialect) -> Iterator[str]:
    """One a line. Loading them twice changes nothing. The two databases differ only in how an index is made."""
    for label in sorted({node.label for node in graph.nodes.values()}):
        neo4j = f"CREATE INDEX IF NOT EXISTS FOR (n:{label}) ON (n.id);"
        yield neo4j if dialect == "neo4j" else f"CREATE INDEX ON :{label}(id);"
    for node in graph.nodes.values():
        changes = ", ".join(f"n.`{name}` = {_literal(value)}" for name, value in node.properties.items())
        yield f"MERGE {_pattern('n', node)} SET {changes};"
    for edge in graph.edges:
        ends = f"{_pattern('a', graph.nodes[edge.start])}, {_pattern('b', graph.nodes[edge.end])}"
        fields = ", ".join(f"`{name}`: {_literal(value)}" for name, value in edge.properties.items())
        yield f"MATCH {ends} MERGE (a)-[:{edge.type}{f' {{{fields}}}' if fields else ''}]->(b);"


def _pattern(variable: str, node: Node) -> str:
    return f"({variable}:{node.label} {{id: {_literal(node.id)}}})"


def _literal(value: Any) -> str:
    """JSON's escapes are Cypher's. Neo4j reads `\\u0022` as a quote even after another backslash, so that is split."""
    return json.dumps(value, ensure_ascii=False).replace("\\\\u", '\\\\" + "u')
