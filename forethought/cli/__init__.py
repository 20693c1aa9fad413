"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import gc
import sys
import time


def main() -> None:
    # Taken before any import: `resume` answers only what was pending when the command started.
    started = time.time()
    # The imports make many lasting objects, which the default threshold would scan again and again.
    gc.set_threshold(50_000)
    from forethought.cli.app import app
    from forethought.cli.output import log_to_stderr, say
    from forethought.errors import ForethoughtError, InputError

    try:
        log_to_stderr()
        app(prog_name="forethought", obj=started)
    except ForethoughtError as error:
        say(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception as error:
        from forethought.system.full_disk import lack_of_room, no_room

        if not (cause := lack_of_room(error)):
            raise
        say(no_room(getattr(error, "filename", None) or "A file", cause))
        sys.exit(1)
