"""A user's own dataset: requests, and what each answer must hold."""

import math
import re
import shutil
from collections.abc import Sequence
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from forethought.config.documents import describe_errors
from forethought.errors import InputError
from forethought.evals.cases import Case, Outcome, Stage, Verdict
from forethought.evals.matching import Fact, Mentions
from forethought.evals.rows import csv_rows, json_rows
from forethought.evals.toolbox import workspace_tools
from forethought.tools.loading import collect_tools, load_tool_file


def _listed(value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    if any(isinstance(one, float) and not math.isfinite(one) for one in values):
        raise ValueError("should be text or a finite number")
    return values


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    request: Text
    expected: Texts = Field(min_length=1)
    forbidden: Texts = []
    id: str = ""
    group: str = "all"


def own_cases(path: Path, tool_files: Sequence[Path], workspace: Path | None) -> list[Case]:
    if workspace and not workspace.is_dir():
        raise InputError(f"The workspace {workspace} is not a folder. Create it, or name another.")
    cases: dict[str, Case] = {}
    rows = csv_rows(path, "request") if path.suffix.lower() == ".csv" else json_rows(path)
    for number, (place, fields) in enumerate(rows, 1):
        try:
            row = Row.model_validate(_own_fields(fields))
        except ValidationError as error:
            raise InputError("\n".join(f"{place}: {problem}" for problem in describe_errors(error, Row))) from None
        for text in (*row.expected, *row.forbidden):
            if re.fullmatch(r"-?\d[\d. ]*,\d+", text) and isinstance(_fact(text), str):
                raise InputError(f"{place}: {text} may have a decimal comma. Write a number like 1234.5.")
        id = row.id or str(number)
        if id in cases:
            raise InputError(f'{place}: the id "{id}" is used twice. Give each case its own.')
        cases[id] = Case(id, row.group, "answer", row.request, partial(_stage, row, tool_files, workspace))
    if not cases:
        raise InputError(f"{path} has no cases. Each needs a request and an expected answer.")
    return list(cases.values())


def _own_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Leaves out columns such as remarks, but keeps a misspelt one so that it is refused."""
    return {
        name: value
        for name, value in fields.items()
        if value is not None and get_close_matches(name.lower(), Row.model_fields, cutoff=0.8)
    }


def _stage(row: Row, tool_files: Sequence[Path], original: Path | None, workspace: Path) -> Stage:
    tools = collect_tools([tool for file in tool_files for tool in load_tool_file(file.resolve())], builtins=False)
    if original:
        left_out = shutil.ignore_patterns(".git", ".venv", "node_modules", ".forethought", ".env")
        shutil.copytree(original, workspace, symlinks=True, ignore=left_out, dirs_exist_ok=True)
        tools = {tool.name: tool for tool in workspace_tools()} | tools
    wanted = Mentions([_fact(text) for text in row.expected], [_fact(text) for text in row.forbidden])

    def judge(outcome: Outcome) -> Verdict:
        problems = [f"the answer {problem}" for problem in wanted.problems(outcome.answer)]
        return Verdict(problems + ["the agent says that it failed"] * outcome.gave_up)

    return Stage(list(tools.values()), judge)


def _fact(text: str) -> Fact:
    # A leading zero marks a code, such as 007.
    is_number = re.fullmatch(r"-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", text)
    return Decimal(text.replace(",", "")) if is_number else text
