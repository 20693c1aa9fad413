"""The commands around a set-up: studio, doctor, trust and migrate."""

import os
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from forethought.cli import options
from forethought.cli.output import call, say, show
from forethought.errors import InputError


def studio(
    port: Annotated[int, Option(min=1, max=65535)] = 2024,
    browser: Annotated[bool, Option(help="Open Studio in a browser.")] = True,
) -> None:
    """Serve the graph to LangGraph Studio, with this folder as its workspace."""
    import json

    from forethought.config.loading import load_settings
    from forethought.system.files import private_folder

    if not find_spec("langgraph_api"):
        raise InputError("Studio's server is an extra. Install it with: pip install 'forethought[studio]'")
    settings = load_settings(Path())
    # The server imports from its folder and keeps checkpoints there, so it does not run in the workspace.
    folder = settings.home / "studio"
    private_folder(folder)
    config = {"dependencies": ["."], "graphs": {"agent": "forethought.agent.studio:graph"}}
    (folder / "langgraph.json").write_text(json.dumps(config), encoding="utf-8")
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    places = {"FORETHOUGHT_STUDIO_WORKSPACE": str(settings.workspace), "FORETHOUGHT_HOME": str(settings.home)}
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-reload", "--port", str(port)]
    os.chdir(folder)
    os.execve(sys.executable, command + ([] if browser else ["--no-browser"]), {**quiet, **os.environ, **places})


def doctor(workspace: options.Workspace = Path(), model: options.Model = None) -> None:
    """Check the settings, the database and the sandbox, and have the model make one tool call."""
    import asyncio

    from forethought import Agent

    with closing(Agent(model, workspace=workspace)) as agent:
        findings = asyncio.run(agent.diagnose())
    for finding in findings:
        show(f"{'ok  ' if finding.ok else 'FAIL'}  {finding.subject}: {finding.detail}")
    raise Exit(0 if all(finding.ok for finding in findings) else 1)


def trust(
    folder: Annotated[Path, Argument(exists=True, file_okay=False, metavar="[DIR]")] = Path(),
    revoke: Annotated[bool, Option("--revoke", help="Stop trusting it.")] = False,
) -> None:
    """Trust a workspace: its settings count, and its files are not taken for a stranger's."""
    from forethought.config.loading import default_home
    from forethought.config.trust import is_trusted, set_trusted

    home, folder = default_home(), folder.resolve()
    set_trusted(home, folder, not revoke)
    say(f"{folder} is {'trusted' if is_trusted(home, folder) else 'not trusted'}.")


def migrate(
    to: Annotated[str, Option("--to", metavar="URL", help="An empty database: postgresql://USER@HOST/NAME.")],
) -> None:
    """Move the home's records from SQLite to PostgreSQL, waiting threads included, and retire the SQLite file."""
    done = call(lambda agent: agent.setup.migrate(to))
    if done.rows is None:
        say(f"The records have moved to {done.target} already.")
    else:
        moved = ", ".join(f"{name}: {done.rows[name]:,}" for name in ("threads", "runs", "memories", "schedules"))
        say(f"Moved the records to {done.target} ({moved}), and retired {done.source}.")
    say("Set FORETHOUGHT_DATABASE_URL to that URL.")
