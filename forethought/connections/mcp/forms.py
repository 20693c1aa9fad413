"""A server's request for input, which MCP calls elicitation: as a question in words, and the answer as its content."""

from contextlib import suppress
from typing import Any

import mcp_types

from forethought.config.yaml_values import parse_yaml
from forethought.errors import InputError
from forethought.state.references import as_text
from forethought.state.shapes import Schema, conform, fields_of, items_of, types_of
from forethought.text.display import excerpt, short_text
from forethought.tools.foreign_schemas import fault_in

_YES_OR_NO = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)


def question_for(server: str, params: mcp_types.ElicitRequestParams) -> str:
    lines, form = [f'The MCP server "{server}" asks: {excerpt(params.message, 2000)}'], _form_of(params)
    if isinstance(params, mcp_types.ElicitRequestURLParams):
        return f"{lines[0]}\nIf you trust this address, open it, and then answer yes: {params.url}"
    for name, field in fields_of(form).items():
        need = "" if name in form.get("required", []) else ", optional"
        need += "" if field.get("default") is None else f", by default {as_text(field['default'])}"
        lines.append(f"- {name} ({_kind_of(field)}{need}) {short_text(field.get('description'), 200)}".rstrip())
    if len(fields := list(fields_of(form))) > 1:
        lines.append(f"Answer as in {fields[0]}: VALUE, {fields[1]}: VALUE")
    return "\n".join(lines if fields else [*lines, "Answer yes or no."])


def reply_with(answer: str | None, params: mcp_types.ElicitRequestParams) -> mcp_types.ElicitResult:
    """None declines. Raises InputError for an answer that does not fit."""
    form = _form_of(params)
    if answer is not None and fields_of(form):
        return mcp_types.ElicitResult(action="accept", content=_content(answer.strip(), form))
    if (agrees := answer is not None and _YES_OR_NO.get(answer.strip().lower())) is None:
        raise InputError("That is neither yes nor no.")
    return mcp_types.ElicitResult(action="accept" if agrees else "decline", content={} if agrees and form else None)


def _form_of(params: mcp_types.ElicitRequestParams) -> Schema:
    return dict(params.requested_schema) if isinstance(params, mcp_types.ElicitRequestFormParams) else {}


def _kind_of(field: Schema) -> str:
    one = items_of(field) or field
    options = [one, *(one.get("oneOf") or one.get("anyOf") or [])]
    titles = dict(zip(map(as_text, one.get("enum") or []), one.get("enumNames") or [], strict=False))
    titles |= {as_text(option["const"]): option.get("title") for option in options if "const" in option}
    values = [as_text(value) for option in options for value in option.get("enum") or []]
    choices = [
        f"{value} for {titles[value]}" if titles.get(value) else value for value in dict.fromkeys([*values, *titles])
    ]
    kinds = sorted({"boolean": "yes or no", "string": "text"}.get(kind, kind) for kind in types_of(one))
    kind = " | ".join(choices or kinds) or "text"
    return f"a list of {kind}" if items_of(field) else kind


def _content(answer: str, form: Schema) -> dict[str, Any]:
    fields, given = fields_of(form), None
    with suppress(InputError):
        written = answer if answer.startswith("{") or "\n" in answer else f"{{{answer}}}"
        given = parse_yaml(written, "The answer", 3, 100_000, spelled=True)
    if not (isinstance(given, dict) and given.keys() & fields.keys() and None not in given.values()):
        if len(fields) > 1:
            raise InputError("Name each field that you give, and put a value that has a comma in quotes.")
        [(name, field)] = fields.items()
        given = {name: [part.strip() for part in answer.split(",")] if "array" in types_of(field) else answer}
    content = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    for name, value in given.items():
        if name not in fields:
            raise InputError(f'There is no field "{name}".')
        is_a_switch = types_of(fields[name]) == {"boolean"}
        content[name] = conform(_YES_OR_NO.get(str(value).lower(), value) if is_a_switch else value, fields[name])
    if fault := fault_in(content, form):
        raise InputError(f"That does not fit: {fault}.")
    return content
