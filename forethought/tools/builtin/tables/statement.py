"""What a query does with its columns, by DuckDB's own parse of it."""

import json
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")


class Statement:
    def __init__(self, database: "DuckDBPyConnection", sql: str) -> None:
        tree = database.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0]
        self.sql = sql.lower()
        # SQL that does not parse has no nodes, and running it gives the cause.
        self.nodes: list[dict[str, Any]] = []
        try:
            json.loads(tree, object_hook=self._gathered)
        except RecursionError:
            self.nodes.clear()

    def _gathered(self, node: dict[str, Any]) -> dict[str, Any]:
        if "type" in node:
            self.nodes.append(node)
        return node

    def _of_type(self, *types: str) -> Iterator[dict[str, Any]]:
        return (node for node in self.nodes if node["type"] in types)

    def may_use(self, column: str) -> bool:
        """False only if every column that it reads is named in it, and this one is not."""
        tables = {node.get(key, "").lower() for node in self._of_type("BASE_TABLE") for key in ("table_name", "alias")}
        return (
            not tables
            or column.lower().replace('"', '""') in self.sql
            or any(self._of_type("STAR", "POSITIONAL_REFERENCE", "PIVOT", "TABLE_FUNCTION"))
            or any(node.get("ref_type") == "NATURAL" or node.get("column_name_alias") for node in self.nodes)
            or any(_name(node) in tables for node in self._of_type("COLUMN_REF"))
        )

    def quoted_as_text(self, columns: Collection[str]) -> list[str]:
        """The columns whose names it selects as text, and which it reads nowhere."""
        selected = (item for node in self._of_type("SELECT_NODE") for item in node["select_list"])
        texts = {_constant(item, "STRING").lower() for item in selected}
        return sorted(texts.intersection(columns) - set(map(_name, self._of_type("COLUMN_REF"))))

    def matched_with_numbers(self) -> set[str]:
        """The columns that it tests for being equal to a number."""
        names: set[str] = set()
        for node in self._of_type(*EQUALITIES):
            sides = node.get("children") or [node["left"], node["right"]]
            if any(_constant(side, kind) for side in sides for kind in ("INTEGER", "NUMERIC")):
                names.update(_name(side) for side in sides if side["type"] == "COLUMN_REF")
        return names - {node.get("alias", "").lower() for node in self.nodes}


def _name(reference: dict[str, Any]) -> str:
    return str(reference["column_names"][-1]).lower()


def _constant(node: dict[str, Any], kind: str) -> str:
    """Its text if it is a constant of that kind, or else nothing."""
    literal = node.get("literal", {})
    return str(literal["text"]) if literal.get("kind") == kind else ""
