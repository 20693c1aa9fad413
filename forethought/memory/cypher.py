"""Runs a read-only Cypher query on an embedded engine, which holds one user's graph for that query alone."""

import re
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from forethought.errors import InputError
from forethought.memory.graph import Graph

SECONDS = 20
MOST_ROWS = 10_000
QUERY_CHARACTERS = 10_000
_ORIGIN = "memory INT64, source STRING, at DOUBLE, confidence DOUBLE, untrusted BOOL"
_NODES = dict.fromkeys(("Agent", "User", "Thread", "Tool", "Entity"), "") | {
    "Gap": "kind STRING, open BOOL, at DOUBLE",
    "Note": _ORIGIN,
    "Episode": _ORIGIN,
}
_THINGS = [(start, end) for start in ("User", "Entity") for end in ("User", "Entity")]
_EDGES = {
    "SERVES": ([("Agent", "User")], ""),
    "STARTED": ([("User", "Thread")], ""),
    "USED": ([("Thread", "Tool")], "calls INT64"),
    "RAISED": ([("Thread", "Gap")], ""),
    "HOLDS": ([("Thread", "Note"), ("Thread", "Episode"), ("User", "Note")], ""),
    "MENTIONS": ([("Thread", "Entity")], ""),
    "RELATES": (_THINGS, f"relation STRING, {_ORIGIN}"),
    "CAUSES": (_THINGS, f"relation STRING, {_ORIGIN}"),
}
_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""", re.DOTALL)
# Even a read-only database lets these reach files and extensions. A comment or a second statement could hide one.
_BARRED = re.compile(r"(?<![A-Za-z_])(LOAD|CALL|COPY|EXPORT|IMPORT|INSTALL|ATTACH)(?![A-Za-z_])|;|//|/\*", re.I)


def schema() -> list[str]:
    nodes = [(label, ["id STRING PRIMARY KEY", "name STRING", fields]) for label, fields in _NODES.items()]
    edges = [(type, [*(f"FROM {a} TO {b}" for a, b in ends), fields]) for type, (ends, fields) in _EDGES.items()]
    tables = [*(("NODE", *node) for node in nodes), *(("REL", *edge) for edge in edges)]
    return [f"CREATE {kind} TABLE {name}({', '.join(filter(None, parts))})" for kind, name, parts in tables]


def run_cypher(graph: Graph, query: str) -> list[dict[str, Any]]:
    query = query.strip().removesuffix(";")
    if len(query) > QUERY_CHARACTERS:
        raise InputError(f"A query may have {QUERY_CHARACTERS:,} characters. Shorten it.")
    if not re.match(r"(?i)(MATCH|OPTIONAL|WITH|UNWIND|RETURN)\b", query):
        raise InputError("A query only reads, and starts with MATCH, OPTIONAL MATCH, WITH, UNWIND or RETURN.")
    if barred := _BARRED.search(_TEXT.sub(" ", query)):
        raise InputError(f"A query is one statement that only reads, with no comment. Take out {barred[0]}")
    import ladybug

    sizes: dict[str, Any] = {"buffer_pool_size": 2**30, "max_db_size": 2**34}
    with TemporaryDirectory(prefix="forethought-graph-") as folder:
        path = Path(folder) / "graph"
        with closing(ladybug.Database(path, **sizes)) as database, closing(ladybug.Connection(database)) as writer:
            _fill(writer, graph)
        database = ladybug.Database(path, read_only=True, **sizes)
        with closing(database), closing(ladybug.Connection(database)) as reader:
            reader.set_query_timeout(SECONDS * 1000)
            return _rows(reader, query)


def _rows(connection: Any, query: str) -> list[dict[str, Any]]:
    try:
        result = connection.execute(query)
    except RuntimeError as error:
        cause = f"It ran for more than {SECONDS} seconds." if "Interrupted" in str(error) else error
        raise InputError(f"The query failed. {cause}") from None
    with closing(result):
        if result.get_num_tuples() > MOST_ROWS:
            raise InputError(f"The query gives more than {MOST_ROWS:,} rows. Add a LIMIT.")
        return [_plain(row) for row in result.rows_as_dict().get_all()]


def _plain(value: Any) -> Any:
    """Without the engine's own ids, and the fields that a node has only because other labels do."""
    if isinstance(value, dict):
        is_element = "_LABEL" in value
        kept = {key: one for key, one in value.items() if key not in ("_ID", "_SRC", "_DST")}
        return {key: _plain(one) for key, one in kept.items() if one is not None or not is_element}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def _fill(connection: Any, graph: Graph) -> None:
    for statement in schema():
        connection.execute(statement)
    batches: dict[str, list[dict[str, Any]]] = {}
    for node in graph.nodes.values():
        fields = {"id": node.id, **node.properties}
        batches.setdefault(f"CREATE (:{node.label} {_taken(fields)})", []).append(fields)
    for edge in graph.edges:
        first, second = graph.nodes[edge.start].label, graph.nodes[edge.end].label
        ends = f"MATCH (a:{first} {{id: row.a}}), (b:{second} {{id: row.b}})"
        statement = f"{ends} CREATE (a)-[:{edge.type} {_taken(edge.properties)}]->(b)"
        batches.setdefault(statement, []).append({"a": edge.start, "b": edge.end, **edge.properties})
    for statement, rows in batches.items():
        connection.execute(f"UNWIND $rows AS row {statement}", {"rows": rows})


def _taken(fields: dict[str, Any]) -> str:
    return "{" + ", ".join(f"{name}: row.{name}" for name in fields) + "}" if fields else ""
