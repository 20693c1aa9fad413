"""`forethought recipe`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, say, show, show_items, show_json
from forethought.errors import InputError
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Agent, Grant, RecipeInfo

app = Typer(
    help="Check, render, list and save recipes, and grant their permissions.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

File = Annotated[str, Argument(metavar="FILE", help="A path, or the name of a file in a recipe folder.")]


@app.command()
def validate(files: Annotated[list[str], Argument(metavar="FILE...")], as_json: options.Json = False) -> None:
    """Check recipes, and name what cannot be honoured. Nothing runs."""

    async def check(agent: "Agent") -> "list[RecipeInfo]":
        from forethought import RecipeInfo

        found = []
        for file in files:
            try:
                found.append(await agent.recipes.validate(file))
            except InputError as error:
                found.append(RecipeInfo(file=file, error=str(error)))
        return found

    found = call(check)
    if as_json:
        show_json([one.model_dump() for one in found])
    for file, one in zip(files, found, strict=True):
        if not one.error and not as_json:
            show(f"{file} is valid.")
        for line in [one.error] if one.error else [f"{file}: {notice}" for notice in one.notices]:
            say(line)
    raise Exit(2 if any(one.error for one in found) else 0)


@app.command()
def render(file: File, params: options.Params = None, as_json: options.Json = False) -> None:
    """Print a recipe with its values filled in."""
    from forethought.config.yaml_values import write_yaml

    document = call(lambda agent: agent.recipes.render(file, options.pairs(params, "--params")))
    if as_json:
        show_json(document)
    else:
        show(write_yaml(document).removesuffix("\n"))


@app.command("list")
def list_recipes(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", show_default=False)] = None, as_json: options.Json = False
) -> None:
    """List the recipes of the workspace and the home, or of a folder."""

    def row(one: "RecipeInfo") -> list[str]:
        return [
            one_line(Path(one.file).stem),
            "(not valid)" if one.error else one_line(one.title, 50),
            one_line(one.file, 300),
        ]

    show_items(call(lambda agent: agent.recipes.list(folder)), as_json, row, "No recipes. Put some in ./recipes.")


@app.command()
def save(
    thread: options.ThreadId,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default, in the home.")] = None,
    turn: options.Turn = None,
) -> None:
    """Write a turn that went well as a recipe with parameters, and print its path."""
    show(str(call(lambda agent: agent.recipes.save(thread, output, turn))))


@app.command()
def grant(
    file: File,
    params: options.Params = None,
    yes: Annotated[bool, Option("--yes", help="Grant them without being asked.")] = False,
) -> None:
    """Show what a recipe asks to do unasked, and allow that for this version of the file."""

    async def grant_it(agent: "Agent") -> None:
        await offer(agent, await agent.recipes.permissions(file, options.pairs(params, "--params")), yes)

    call(grant_it)


@app.command()
def revoke(file: File) -> None:
    """Take back every grant of a recipe."""
    call(lambda agent: agent.recipes.revoke(file))


async def offer(agent: "Agent", asked: "Grant", yes: bool) -> None:
    from forethought.cli.conversation import read_line

    if not asked.meanings:
        return say("The recipe asks for no permissions.")
    say(f"{asked.file} (version {asked.version}) asks to:")
    for meaning in asked.meanings:
        say(f"  {meaning}")
    if not (asked.granted or yes) and sys.stdin.isatty() and read_line("Grant these? [y/N] ").lower()[:1] != "y":
        raise InputError("Nothing was granted.")
    await agent.recipes.grant(asked)
    return say("Granted, until the file changes.")


def with_answers(agent: "Agent", file: str, params: dict[str, str]) -> dict[str, str]:
    """On a terminal, asks for each `user_prompt` parameter that has no value."""
    import asyncio

    from forethought.cli.conversation import read_line
    from forethought.text.display import printable

    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return params
    parameters = asyncio.run(agent.recipes.validate(file)).parameters
    asked = [one for one in parameters if one.requirement == "user_prompt" and one.default is None]
    return {
        one.key: read_line(printable(f"{one.description} ({one.key}): ")) for one in asked if one.key not in params
    } | params
