"""Keeps from a team's member the faults that only the operator can mend, which name the server's files and hosts."""

import logging
from pathlib import Path

from forethought.config.loading import load_settings
from forethought.config.settings import Settings
from forethought.errors import ForethoughtError, InputError, NotFound, QuotaExceeded, ThreadBusy


def as_told(error: ForethoughtError, settings: Settings) -> ForethoughtError:
    """What the user of these settings may read of an error. It blocks."""
    if not (settings.confined and (fault := _operators_fault(error, settings.home))):
        return error
    logging.getLogger("forethought.server").warning("%s", fault)
    return ForethoughtError("The server cannot do this just now. Its log has the cause, for whoever runs it.")


def _operators_fault(error: ForethoughtError, home: Path) -> ForethoughtError | None:
    if isinstance(error, InputError) and not isinstance(error, NotFound):
        try:
            load_settings(Path("/"), home, {"confined": True})
        except InputError as fault:
            return fault
    return None if isinstance(error, InputError | QuotaExceeded | ThreadBusy) else error
