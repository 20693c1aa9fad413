"""`forethought schedule`."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Exit, Option, Typer

from forethought.cli import options, tasks
from forethought.cli.output import call, say, show_items, show_json
from forethought.text.display import one_line

if TYPE_CHECKING:
    from forethought import Agent, Firing, Schedule

app = Typer(help="Run requests and recipes at set times.", no_args_is_help=True, rich_markup_mode=None)


@app.command("update", help="Change a schedule, even while it runs. What is left out stays as it is.")
@app.command("add", help="Add a schedule for a request, a recipe or a plan file.")
def add_or_update(
    context: Context,
    name: tasks.Name,
    request: tasks.Request = "",
    recipe: options.Recipe = None,
    plan: tasks.Plan = None,
    params: options.Params = None,
    every: Annotated[str | None, Option(metavar="TIME", help="An interval, such as 30s, 5m, 2h or 1d.")] = None,
    cron: Annotated[str | None, Option(metavar="LINE", help="Five or six fields, or such as @daily.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="For --cron. By default, this machine's.")] = None,
    priority: Annotated[int | None, Option(metavar="N", help="The higher goes first. By default, 0.")] = None,
    missed: Annotated[str | None, Option(metavar="once|skip", help="For times at which no worker ran.")] = None,
    retries: Annotated[int | None, Option(metavar="N", help="Of effects too. By default, 2 that repeat none.")] = None,
    backoff: Annotated[str | None, Option(metavar="TIME", help="Before the first retry; then doubled.")] = None,
    approval_timeout: Annotated[str | None, Option(metavar="TIME", help="By default, 1d.")] = None,
    keep: Annotated[str | None, Option(metavar="TIME", help="How long a run's thread stays. By default, 30d.")] = None,
    grant: Annotated[bool, Option("--grant", help="Grant the recipe the permissions that it asks for.")] = False,
    workspace: tasks.Workspace = None,
    model: options.Model = None,
    persona: options.Persona = None,
    tools: options.Tools = None,
    mcp_config: options.McpConfig = None,
    builtins: tasks.Builtins = None,
    only_tool: tasks.OnlyTool = None,
    yes: tasks.Yes = None,
    auto: Annotated[bool | None, Option("--auto/--no-auto", help="Edit and run unasked, in a sandbox.")] = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    what = {"request": request, "recipe": recipe, "plan": plan, "workspace": workspace, "yes": yes, "auto": auto}
    using = {"model": model, "persona": persona, "tools": tools, "mcp_configs": mcp_config, "builtins": builtins}
    when = {"every": every, "cron": cron, "timezone": timezone, "priority": priority, "missed": missed}
    patience = {"retries": retries, "backoff": backoff, "approval_timeout": approval_timeout, "keep": keep}
    fields = tasks.given_fields(params, limit, only_tools=only_tool, **what, **using, **when, **patience)

    async def save(agent: "Agent") -> "Schedule":
        from forethought.cli.recipes import offer

        old = None if context.info_name == "add" else await agent.schedules.get(name)
        for section in ("params", "limits") if old and not (request or recipe or plan) else ():
            fields[section] = getattr(old, section) | fields.get(section, {})
        if grant and (file := recipe or (old and old.recipe)):
            await offer(agent, await agent.recipes.permissions(file, fields.get("params")), yes=True)
        saved = await (agent.schedules.update if old else agent.schedules.add)(name, **fields)
        say(f"{name}: {saved.timing}; {_next(saved)}.")
        await tasks.warn_if_alone(agent)
        return saved

    saved = call(save)
    if as_json:
        show_json(_as_json(saved))


@app.command("list")
def list_schedules(as_json: options.Json = False) -> None:
    """List the schedules, with how each last went."""

    async def read(agent: "Agent") -> "list[tuple[Schedule, list[Firing]]]":
        found = [(one, await agent.schedules.history(one.name, 1)) for one in await agent.schedules.list()]
        if found:
            await tasks.warn_if_alone(agent)
        return found

    found = call(read)
    last = {one.name: history[0].status if history else None for one, history in found}
    if as_json:
        return show_json([_as_json(one) | {"last_status": last[one.name]} for one, _ in found])

    def row(one: "Schedule") -> list[str]:
        subject = one_line(one.subject, 60) + " (only its own program runs it)" * bool(
            one.program_tools or one.program_model
        )
        return [one.name, one.timing, _next(one), f"last: {last[one.name] or 'never'}", subject]

    return show_items([one for one, _ in found], False, row, "No schedules.")


@app.command()
def pause(name: tasks.Name) -> None:
    """Start no more runs of a schedule."""
    call(lambda agent: agent.schedules.pause(name))


@app.command()
def resume(name: tasks.Name) -> None:
    """Go on with a paused schedule, from its next time."""
    say(f"{name}: {_next(call(lambda agent: agent.schedules.resume(name)))}.")


@app.command()
def remove(name: tasks.Name) -> None:
    """Remove a schedule and its history. Its threads stay."""
    call(lambda agent: agent.schedules.remove(name))


@app.command("run-now")
def run_now(name: tasks.Name, as_json: options.Json = False) -> None:
    """Run a schedule once, here and now."""
    from forethought import Agent
    from forethought.cli.conversation import conclude

    with closing(Agent(notify=say)) as agent:
        raise Exit(conclude(agent, None, partial(agent.schedules.run_now, name), as_json))


@app.command()
def history(
    name: tasks.Name, limit: Annotated[int, Option(min=1, max=10**6, metavar="N")] = 50, as_json: options.Json = False
) -> None:
    """Show each time that a schedule was due and what came of it, the latest first."""
    from forethought.state.background import local_time

    schedule = call(lambda agent: agent.schedules.get(name))

    def row(one: "Firing") -> list[str]:
        status = f"{one.status}, try {one.tries}" if one.tries > 1 else one.status
        return [local_time(schedule, one.due), status, one.thread_id or "", one_line(one.detail)]

    show_items(call(lambda agent: agent.schedules.history(name, limit)), as_json, row, "It has not been due yet.")


def _next(schedule: "Schedule") -> str:
    from forethought.state.background import local_time

    return "paused" if schedule.next_due is None else f"next at {local_time(schedule, schedule.next_due)}"


def _as_json(schedule: "Schedule") -> dict[str, Any]:
    return schedule.model_dump(mode="json") | {"paused": schedule.paused}
