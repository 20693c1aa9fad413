"""Reads BFCL's files, and turns its functions into tools in the same way for every agent."""

from functools import partial
from pathlib import Path
from typing import Any

from forethought.errors import InputError, ToolError
from forethought.evals.bfcl.rules import check_calls, tool_name
from forethought.evals.cases import Case, Stage, Verdict
from forethought.evals.rows import json_rows
from forethought.tools.base import StepContext, Tool

CATEGORIES = ("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance")
# BFCL's checker wants text for "any".
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def bfcl_cases(folder: Path) -> list[Case]:
    files = {category: folder / f"BFCL_v4_{category}.json" for category in CATEGORIES}
    cases = [case for category, path in files.items() if path.exists() for case in _category(category, path)]
    if not cases:
        raise InputError(f"{folder} has no BFCL cases. Name the folder that holds BFCL_v4_simple_python.json.")
    return cases


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    converted = {key: value for key, value in schema.items() if key != "optional"}
    if "type" in schema:
        converted["type"] = JSON_TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        converted["properties"] = {name: json_schema(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def _category(category: str, path: Path) -> list[Case]:
    answers_path = path.parent / "possible_answer" / path.name
    answers = {} if category == "irrelevance" else {row.get("id"): row for _, row in json_rows(answers_path)}
    cases = []
    for place, row in json_rows(path):
        try:
            truth = [] if category == "irrelevance" else answers[row["id"]]["ground_truth"]
            request = "\n\n".join(message["content"] for message in row["question"][0])
            stage = partial(_stage, [_tool(function) for function in row["function"]], row["function"], truth)
            cases.append(Case(row["id"], category, category, request, stage, len(truth), dry=True))
        except (LookupError, TypeError, AttributeError):
            raise InputError(
                f"{place}: a case needs an id, a question, functions, and an answer in {answers_path}."
            ) from None
    return cases


def _stage(tools: list[Tool], functions: list[dict[str, Any]], truth: list[dict[str, Any]], workspace: Path) -> Stage:
    return Stage(tools, lambda outcome: Verdict(check_calls(outcome.proposed, truth, functions)))


def _tool(function: dict[str, Any]) -> Tool:
    return Tool(tool_name(function["name"]), function["description"], json_schema(function["parameters"]), _never_run)


async def _never_run(arguments: dict[str, Any], context: StepContext) -> Any:
    raise ToolError("BFCL describes its functions and does not implement them.")
