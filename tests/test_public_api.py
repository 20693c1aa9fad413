"""The public API is kept for good: it is held against a snapshot, and against the docs."""

import dataclasses
import inspect
import os
import re
from contextlib import closing
from pathlib import Path
from types import MethodType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import pytest
from pydantic import BaseModel
from pydantic_core import to_json
from typer.main import get_command

import forethought
from forethought import Agent, ScriptedModel, StepContext
from forethought.cli.app import app
from forethought.config.settings import Settings
from forethought.server.api.app import api_app
from forethought.team.team import Team

SNAPSHOT = Path(__file__).with_name("public_api.txt")
DOCS = Path(__file__).parents[1] / "docs"
HOW_TO_RECORD = "RECORD_API=1 pytest tests/test_public_api.py"
# The rest of its fields serve the built-in tools.
STEP_CONTEXT = ("thread_id", "run_id", "step_id", "idempotency_key", "deadline", "workspace")


def parts_of(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from parts_of(inner)


def spelled(annotation):
    """In words that no version of Python writes differently. Each value of a literal gets a line of its own."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Literal):
        return spelled(inner[0]) if origin is Annotated else "choice"
    if origin in (Union, UnionType):
        return " | ".join(map(spelled, inner))
    name = getattr(annotation, "__name__", str(annotation)).replace("NoneType", "None")
    return f"{name}[{', '.join(map(spelled, inner))}]" if inner else name


def records_in(annotation):
    classes = (part for part in parts_of(annotation) if inspect.isclass(part))
    ours = (part for part in classes if part.__module__.startswith("forethought."))
    return [part for part in ours if issubclass(part, BaseModel) or dataclasses.is_dataclass(part)]


def function_lines(name, function):
    signature = inspect.signature(function)
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    yield f"{name}() is {'async' if is_async else 'sync'}"
    for place, one in enumerate(signature.parameters.values(), 1):
        where = f"argument {place}" if one.kind is one.POSITIONAL_OR_KEYWORD else one.kind.description
        default = "" if one.default is one.empty else f" = {one.default!r}"
        yield f"{name}({one.name}{default}), {where}"


def field_lines(name, annotation, default):
    yield f"{name}: {spelled(annotation)}{default}"
    for literal in (part for part in parts_of(annotation) if get_origin(part) is Literal):
        yield from (f"{name} may be {value}" for value in get_args(literal))


def default_of(field):
    if field.is_required():
        return ", required"
    is_plain = not field.default_factory and not isinstance(field.default, BaseModel)
    return f" = {to_json(field.default).decode()}" if is_plain else ""


def fields_of(record):
    """Each is a name, a type, and its default in words."""
    if issubclass(record, BaseModel):
        return [(name, field.annotation, default_of(field)) for name, field in record.model_fields.items()]
    shown = (field for field in dataclasses.fields(record) if record is not StepContext or field.name in STEP_CONTEXT)
    return [(field.name, field.type, "") for field in shown]


def members_of(thing, path):
    """The public attributes, with those of the agent's parts."""
    for name in (name for name in dir(thing) if not name.startswith("_")):
        yield f"{path}.{name}", (member := getattr(thing, name))
        if type(member).__module__.startswith("forethought.") and not isinstance(member, Settings):
            yield from members_of(member, f"{path}.{name}")


def python_lines():
    exported = {name: getattr(forethought, name) for name in forethought.__all__}
    scripts = {f"ScriptedModel.{n}": f.__func__ for n, f in vars(ScriptedModel).items() if isinstance(f, staticmethod)}
    # Its own signature has all of LangChain's fields.
    scripts["ScriptedModel"] = MethodType(ScriptedModel.__init__, ScriptedModel)
    records = []
    yield from (f"ScriptedModel.{name}" for name in ScriptedModel.__annotations__)
    for name, thing in (exported | scripts | dict(members_of(Agent(), "Agent"))).items():
        if thing is Agent or inspect.isroutine(thing):
            yield from function_lines(name, thing)
            records += records_in(inspect.signature(thing).return_annotation)
        elif inspect.isclass(thing) and issubclass(thing, Exception):
            yield f"{name} is a kind of {thing.__base__.__name__}"
        else:
            yield name
            records += records_in(thing)
    for record in (record for record in records if record is not Settings):
        for name, annotation, default in fields_of(record):
            yield from field_lines(f"{record.__name__}.{name}", annotation, default)
            records += [one for one in records_in(annotation) if one not in records and record is not StepContext]


def settings_in(model=Settings, above=""):
    for name, annotation, default in fields_of(model):
        if (path := f"{above}{name}") != "confined":
            yield path, annotation, default
            for section in records_in(annotation):
                yield from settings_in(section, f"{path}.")


def commands_in(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield (*words, name), inner
        yield from commands_in(inner, (*words, name))


def flags_of(parameter):
    return [flag for flag in (*parameter.opts, *parameter.secondary_opts) if flag.startswith("-")]


def command_lines():
    for words, command in commands_in(get_command(app)):
        yield (name := " ".join(words))
        for place, one in enumerate((one for one in command.params if not flags_of(one)), 1):
            yield f"{name}, argument {place}: {one.name}{', required' * one.required}"
        for one in command.params:
            value = "" if getattr(one, "is_flag", True) else f" VALUE{'...' * one.multiple}"
            default = f" = {one.default}" if one.default else ", required" * one.required
            yield from (f"{name} {flag}{value}{default}" for flag in flags_of(one))


def schema_kinds(schema):
    if options := schema.get("anyOf"):
        return " or ".join(map(schema_kinds, options))
    kind = schema.get("$ref", "").rpartition("/")[2] or schema.get("type", "any")
    return f"{kind} of {schema_kinds(schema['items'])}" if schema.get("items") else kind


def route_lines():
    with closing(Team()) as team:
        api = api_app(team)
    document = api.openapi()
    yield from (route.path for route in api.routes if hasattr(route, "path") and route.path not in document["paths"])
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield (name := f"{path} {method.upper()}")
            for one in operation.get("parameters", []):
                yield f"{name} {one['in']} {one['name']}: {schema_kinds(one['schema'])}{', required' * one['required']}"
            replies = {code: reply for code, reply in operation["responses"].items() if code.startswith("2")}
            for part, body in ({"takes": operation.get("requestBody", {})} | replies).items():
                for media, content in body.get("content", {}).items():
                    yield f"{name} {part} {media}: {schema_kinds(content.get('schema', {}))}"
    for model, schema in document["components"]["schemas"].items():
        for name, field in schema.get("properties", {}).items():
            yield f"body {model}.{name}: {schema_kinds(field)}{', required' * (name in schema.get('required', []))}"


def test_nothing_public_is_removed_or_changed_and_each_addition_is_recorded():
    sections = {
        "python": python_lines(),
        "command": command_lines(),
        "setting": (line for setting in settings_in() for line in field_lines(*setting)),
        "http": route_lines(),
    }
    now = [f"{section} {line}" for section, lines in sections.items() for line in sorted(set(lines))]
    if os.environ.get("RECORD_API"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in now))
    recorded = set(SNAPSHOT.read_text().splitlines())
    differences = [f"- {line}" for line in sorted(recorded - set(now))] + [f"+ {x}" for x in now if x not in recorded]
    if differences:
        rule = "Put back each line marked -, or give its upgrade step in CHANGELOG.md. To record the rest, run:"
        pytest.fail("\n".join([f"{rule} {HOW_TO_RECORD}", *differences]), pytrace=False)


def rows_of(page):
    """The rows of its tables, by each name in their first cells."""
    rows = re.findall(r"^\|(.*?)\|(.*)", (DOCS / page).read_text(), re.MULTILINE)
    return {name: first + rest for first, rest in rows for name in re.findall(r"`([\w.-]+)", first)}


def words_in_code(*pages):
    code = [span for page in pages for span in re.findall(r"(?s)```.*?```|`.*?`", (DOCS / page).read_text())]
    return set(re.findall(r"[\w-]+", " ".join(code)))


def test_every_exported_name_and_every_member_of_an_agent_is_in_the_docs():
    rows = rows_of("python.md")
    missing = [name for name in forethought.__all__ if name not in rows]
    for path, _ in members_of(Agent(), "Agent"):
        _, attribute, *inner = path.split(".")
        if attribute not in rows or any(f"`{name}`" not in rows[attribute] for name in inner):
            missing.append(path)
    assert missing == []


def test_every_setting_is_on_the_page_of_settings_or_on_one_that_its_row_links_to():
    rows, missing = rows_of("settings.md") | {"policy": "(policy.md)"}, []
    for path, *_ in settings_in():
        section, *inner = path.split(".")
        pages = re.findall(r"\((\w+\.md)", rows.get(section, ""))
        is_worked_out = section in ("home", "workspace", "trusted", "keys", "ignored")
        if not is_worked_out and (section not in rows or not words_in_code("settings.md", *pages) >= set(inner)):
            missing.append(path)
    assert missing == []


def test_every_command_and_flag_is_in_the_docs():
    rows, words = rows_of("commands.md"), words_in_code(*DOCS.glob("*.md"))
    missing = []
    for (name, *inner), command in commands_in(get_command(app)):
        if name not in rows or any(f"`{word}`" not in rows[name] for word in inner):
            missing.append(" ".join([name, *inner]))
        missing += [f"{name} {flags[0]}" for flags in map(flags_of, command.params) if flags and not words & set(flags)]
    assert missing == []
