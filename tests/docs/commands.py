"""Which of a sample's commands a test can run, and how it checks the others."""

import json
import re
import tomllib
from functools import cache
from importlib.util import find_spec
from urllib.parse import urlsplit

from typer.main import get_command

from forethought.cli.app import app
from forethought.config.sources import from_variables
from tests.docs.pages import ROOT

# They stay until they are stopped, need another server or the user's data, or run a whole benchmark.
ONLY_PARSED = re.compile(
    r"^(ui|chat|studio|serve|worker|mcp|a2a|migrate|eval (scenarios|agentdojo|bfcl|compare|show))\b| --follow\b"
    r"|://(?!127\.0\.0\.1:\d+/)"
)
OTHER_PROGRAMS = {"cd", "cat", "echo", "mkdir", "source", "git", "trl", "cypher-shell", "mgconsole"}


def can_run(arguments):
    return not ONLY_PARSED.search(" ".join(arguments))


def parse(arguments):
    _parser().main(list(arguments), "forethought", standalone_mode=False)


@cache
def _parser():
    """The real command line, with nothing behind its commands."""

    def disarmed(command):
        command.callback = None
        for below in getattr(command, "commands", {}).values():
            disarmed(below)
        return command

    return disarmed(get_command(app))


def without_variables(words):
    """They name servers that are not here, so they are checked and not set."""
    words = words[1:] if words[0] == "export" else words
    while words and (variable := re.fullmatch(r"([A-Z][A-Z\d_]*)=(.*)", words[0])):
        name, value = variable.groups()
        if name.startswith("FORETHOUGHT_") and not from_variables({name: value}, "the sample"):
            sources = (file for folder in ("forethought", "ui") for file in (ROOT / folder).rglob("*.py"))
            assert any(f'"{name}"' in file.read_text(encoding="utf-8") for file in sources), f"Nothing reads {name}."
        words = words[1:]
    return words


def check_other(words):
    """Whatever the command names in this project must exist."""
    match [words[0].removeprefix(".venv/bin/"), *words[1:]]:
        case ["pip", "install", *packages] | ["uv", "tool", "install", *packages]:
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\w+", " ".join(re.findall(r"\[(.*?)\]", " ".join(packages))))) <= set(extras)
        case ["make", target]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["python", "-m", module, *_]:
            assert module == "venv" or '"__main__"' in find_spec(module).loader.get_source(module)
        case ["pytest", *arguments]:
            assert all((ROOT / path).exists() for path in arguments if not path.startswith("-"))
        case [".ci/services", action, *_]:
            assert re.search(rf"\b{action}\b", (ROOT / ".ci/services").read_text())
        case ["curl", *_, "--json", body, url]:
            check_request(urlsplit(f"//{url}").path, body)
        case [program, *_]:
            assert program in OTHER_PROGRAMS, f"Nothing checks this command: {words}"


def check_request(path, body):
    from forethought.server.api.runs import router

    [route] = [route for route in router.routes if f"/v1{route.path}" == path and "POST" in route.methods]
    route.body_field.field_info.annotation.model_validate(json.loads(body))
