"""The `local` commands."""

from typer import Typer

from forethought.cli.output import call, say, show

app = Typer(help="See or stop the local model's server.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def status() -> None:
    """Show the server, when it will stop, and where its log is."""
    show(call(lambda agent: agent.setup.local_status()))


@app.command()
def stop() -> None:
    """Stop the server now. A process that needs it starts it again."""
    stopped = call(lambda agent: agent.setup.stop_local())
    say(f"Stopped {stopped} server{'s' * (stopped > 1)}." if stopped else "No server is running.")
