"""The `tools` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from forethought.cli import options
from forethought.cli.output import call, say, show, show_items, show_json
from forethought.errors import InputError
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Agent, Candidate, ToolInfo, ToolRecord

app = Typer(
    help="List tools, import and approve APIs, and see how tools have done.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Names = Annotated[list[str] | None, Argument(metavar="NAME...", show_default=False)]
Api = Annotated[str | None, Option("--api", metavar="NAME", help="Every operation of this API.")]


@app.command("list")
def list_tools(
    candidates: Annotated[bool, Option("--candidates", help="List the imported operations instead.")] = False,
    workspace: options.Workspace = Path(),
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    no_builtins: options.NoBuiltins = False,
    as_json: options.Json = False,
) -> None:
    """List the tools that a run can call."""

    def row(tool: "ToolInfo") -> list[str]:
        origin = "built-in" if tool.builtin else one_line(tool.origin, 30) or "yours"
        return [tool.name, tool.effect, origin, one_line(tool.description, 80)]

    if candidates:
        _show(call(lambda agent: agent.apis.candidates()), as_json, "No API has been imported.")
        return
    found = call(
        lambda agent: agent.tools.list(),
        tools=tools or [],
        workspace=workspace,
        mcp_servers=mcp_config,
        builtins=not no_builtins,
    )
    show_items(found, as_json, row, "There are no tools.")


@app.command("import")
def import_spec(
    spec: Annotated[str, Argument(metavar="SPEC", help="A file or a URL: OpenAPI 3.0, 3.1 or Swagger 2.")],
    name: Annotated[str | None, Option("--name", metavar="NAME", help="The API's name. Left out, its title.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="The server, in place of the document's.")] = None,
    credential: Annotated[
        list[str] | None, Option(metavar="SCHEME=VARIABLE", help="Where a credential is read from. Repeatable.")
    ] = None,
    rate: Annotated[str | None, Option(metavar="GOAL", help="Have the model rate each one's relevance.")] = None,
    model: options.Model = None,
    as_json: options.Json = False,
) -> None:
    """Turn each operation of a REST API into a candidate."""

    async def work(agent: "Agent") -> list["Candidate"]:
        credentials = options.pairs(credential, "--credential")
        found = await agent.apis.add(spec, name, base_url=base_url, credentials=credentials)
        return await agent.apis.rate(rate, found[0].api) if rate else found

    found = call(work, model)
    _show(found, as_json, "")
    if waiting := sum(one.status != "approved" for one in found):
        say(f"{waiting} cannot run until: forethought tools approve NAME... (or --api {found[0].api} for all)")


@app.command()
def approve(names: Names = None, api: Api = None, as_json: options.Json = False) -> None:
    """Let plans call imported operations. The gate still judges each call."""

    async def work(agent: "Agent") -> list["Candidate"]:
        return await agent.apis.approve(*await _chosen(agent, names, api))

    _show(call(work), as_json, "")


@app.command()
def revoke(names: Names = None, api: Api = None, as_json: options.Json = False) -> None:
    """Make approved operations candidates again."""

    async def work(agent: "Agent") -> list["Candidate"]:
        return await agent.apis.revoke(*await _chosen(agent, names, api))

    _show(call(work), as_json, "")


@app.command()
def remove(api: Annotated[str, Argument(metavar="API")]) -> None:
    """Delete an API's operations, with their approvals."""
    call(lambda agent: agent.apis.remove(api))


@app.command()
def scan(workspace: options.Workspace = Path(), as_json: options.Json = False) -> None:
    """Import every API and configured registry again, and list what is new or changed."""
    found = call(lambda agent: agent.apis.scan(), workspace=workspace)
    _show(found.candidates, as_json, "Nothing is new or changed.")
    for error in found.errors:
        say(error)
    raise Exit(1 if found.errors else 0)


@app.command()
def login(
    server: Annotated[str, Argument(metavar="SERVER")],
    workspace: options.Workspace = Path(),
    mcp_config: options.McpConfig = None,
) -> None:
    """Log in to an MCP server that uses OAuth."""
    call(lambda agent: agent.tools.log_in(server), workspace=workspace, mcp_servers=mcp_config)
    say(f"Logged in to {server}.")


@app.command()
def scaffold(
    description: Annotated[str, Argument(metavar="DESCRIPTION")],
    workspace: options.Workspace = Path(),
    model: options.Model = None,
    as_json: options.Json = False,
) -> None:
    """Have the model write a small MCP server, for you to review. Experimental."""
    made = call(lambda agent: agent.tools.scaffold(description), model, workspace=workspace)
    if as_json:
        show_json({"server": str(made.server), "config": str(made.config), "tools": made.tools})
    else:
        show(f"{made.server}\n{made.config}")
    say(
        f"Experimental: a model wrote {', '.join(made.tools)}, and only the syntax is checked. It has not been run and "
        'is not enabled. Review the code, remove "disabled" from the config, and pass that to --mcp-config.'
    )


@app.command()
def records(
    forget: Annotated[str | None, Option(metavar="TOOL", help="Delete a tool's record.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show each tool's calls, success, time and learned defaults."""

    def row(record: "ToolRecord") -> list[str]:
        figures = [f"{record.successes} of {record.calls} worked", f"{record.median_seconds:.2f} s"]
        return [record.tool, *figures, one_line(record.defaults) if record.defaults else ""]

    if forget is not None:
        call(lambda agent: agent.learning.forget_tool(forget))
    show_items(call(lambda agent: agent.learning.tools()), as_json, row, "No tool call is on record.")


async def _chosen(agent: "Agent", names: list[str] | None, api: str | None) -> list[str]:
    if not names and api is None:
        raise InputError("Name the operations, or their API with --api.")
    return [*(names or []), *(one.name for one in ([] if api is None else await agent.apis.candidates(api)))]


def _show(candidates: list["Candidate"], as_json: bool, if_none: str) -> None:
    def lines(one: "Candidate") -> list[str]:
        rating = "" if one.relevance is None else f", relevance {one.relevance} of 3"
        head = f"{one.name} ({one.effect}, {one.status}{rating}): {one_line(one.description, 80)}"
        return [head, f"    {one_line(one.request, 300)}", f"    {one_line(one.risk, 400)}"]

    if as_json or not candidates:
        show_items(candidates, as_json, lines, if_none)
    else:
        show("\n".join(line for one in candidates for line in lines(one)))
