"""The list of commands."""

import typer

from forethought.cli import (
    evaluate,
    events,
    inbox,
    learning,
    local,
    memory,
    prompts,
    recipes,
    running,
    schedules,
    serving,
    setup,
    team,
    threads,
    tools,
    ui,
)

app = typer.Typer(
    help="An agent that plans before it acts.",
    epilog="Exit status: 0 done; 1 failed, refused or cancelled; 2 bad input or settings; 3 waiting for a person.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for command in (running.run, running.chat, running.resume, running.steer, running.cancel):
    app.command()(command)
for of_a_thread in (threads.trace, threads.diff, threads.undo):
    app.command()(of_a_thread)
for other in (learning.feedback, ui.ui, serving.mcp, serving.a2a, setup.studio, setup.doctor, setup.trust):
    app.command()(other)
for long_lived in (team.serve, team.worker, events.events):
    app.command()(long_lived)
app.command()(setup.migrate)
app.add_typer(threads.app, name="threads")
app.add_typer(team.keys, name="keys")
app.add_typer(recipes.app, name="recipe")
app.add_typer(schedules.app, name="schedule")
app.add_typer(inbox.watch, name="watch")
app.add_typer(inbox.app, name="inbox")
app.add_typer(evaluate.app, name="eval")
app.add_typer(memory.app, name="memory")
app.add_typer(learning.plans, name="plans")
app.add_typer(prompts.app, name="prompts")
app.add_typer(tools.app, name="tools")
app.add_typer(local.app, name="local")
app.add_typer(learning.export, name="export")
