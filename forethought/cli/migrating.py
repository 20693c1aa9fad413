"""`forethought migrate`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from forethought.cli.output import say
from forethought.errors import InputError


def migrate(
    to: Annotated[str, Option("--to", metavar="URL", help="An empty database: postgresql://USER@HOST/NAME.")],
) -> None:
    """Move the home's records from SQLite to PostgreSQL, waiting threads included, and retire the SQLite file."""
    from forethought.config.loading import load_settings
    from forethought.storage.database import Database, locate
    from forethought.storage.moving import move

    if not to.startswith(("postgresql://", "postgres://", "postgresql+")):
        raise InputError("--to takes a URL of PostgreSQL: postgresql://USER:PASSWORD@HOST/NAME.")
    settings = load_settings(Path())
    url, file = locate(settings.home, to), locate(settings.home, settings.database_url)
    # The setting may name the target already.
    if not isinstance(file, Path):
        file = locate(settings.home, None)
    if not Path(str(file)).is_file():
        raise InputError(f"There is nothing to move: {file} does not exist. Check FORETHOUGHT_HOME.")
    with closing(Database(file)) as source, closing(Database(url, setting="--to")) as target:
        counts = move(source, target)
    if counts is None:
        say(f"The records have moved to {target.name} already.")
    else:
        moved = ", ".join(f"{name}: {counts[name]:,}" for name in ("threads", "runs", "memories", "schedules"))
        say(f"Moved the records to {target.name} ({moved}), and retired {source.name}.")
    say("Set FORETHOUGHT_DATABASE_URL to that URL.")
