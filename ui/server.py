"""Serves the app."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, chdir, closing, suppress
from pathlib import Path
from typing import Any

from starlette.types import ASGIApp

from forethought.ui.entry import Entry
from forethought.ui.guard import Guard
from forethought.ui.members import Members
from forethought.ui.runner import Runner

PASSWORD_VARIABLE = "FORETHOUGHT_UI_PASSWORD"
UPLOAD_MEGABYTES = 200

_OPTIONS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    # The built-in export of a table would carry formulas.
    "client.disableDataExport": True,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": "false",
    "client.toolbarMode": "minimal",
    # A form's field has both, since a default alone does not reach one that is drawn already.
    "global.disableWidgetStateDuplicationWarning": True,
    "logger.level": "warning",
    # A click must not cut short the script run that is starting a run.
    "runner.fastReruns": False,
    # A full collection after each poll of a live page would starve the runs.
    "runner.postScriptGC": False,
    "secrets.files": [],
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": UPLOAD_MEGABYTES,
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.55rem",
    "theme.headingFontSizes": ["1.7rem", "1.3rem", "1.1rem"],
    "theme.headingFontWeights": [650, 600, 600],
    "theme.paddingTop": "0.5rem",
    "theme.showSidebarBorder": True,
    "theme.light.primaryColor": "#4f55d6",
    "theme.light.textColor": "#1f2330",
    "theme.light.secondaryBackgroundColor": "#f2f3f7",
    "theme.light.sidebar.backgroundColor": "#f8f8fb",
    "theme.dark.primaryColor": "#9a9eff",
    "theme.dark.textColor": "#e6e8ef",
    "theme.dark.backgroundColor": "#14161d",
    "theme.dark.secondaryBackgroundColor": "#22252f",
    "theme.dark.sidebar.backgroundColor": "#101218",
    "theme.dark.sidebar.secondaryBackgroundColor": "#22252f",
}


def serve(runner: Runner, listener: socket.socket, way_in: str | Entry, on_ready: Callable[[], None]) -> None:
    """Blocks until Ctrl-C. A text is the password."""
    _configure(listener)
    from forethought.ui.app import draw_app

    with closing(runner), suppress(KeyboardInterrupt):
        # A faulty tool file or database is reported here, not at the first request.
        runner.call(runner.agent.tools.list())
        app = _app(lambda: draw_app(runner), on_ready, runner.close)
        _run(Guard(app, listener.getsockname()[1], way_in), listener)


def serve_team(members: Members, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Blocks until Ctrl-C."""
    _configure(listener)
    from forethought.ui.app import draw_team_app

    with closing(members), suppress(KeyboardInterrupt):
        app = _app(lambda: draw_team_app(members), on_ready, members.close, members.sign_in.secrets())
        _run(Guard(app, listener.getsockname()[1], members), listener)


def _configure(listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    # Streamlit reads .streamlit/ in the current folder, which may be a workspace that is not trusted.
    with chdir(Path(__file__).parent):
        from streamlit.web.bootstrap import load_config_options

        load_config_options(_OPTIONS | {"server.address": host, "server.port": port})


def _app(
    draw: Callable[[], None],
    on_ready: Callable[[], None],
    close: Callable[[], None],
    secrets: dict[str, Any] | None = None,
) -> ASGIApp:
    import streamlit as st

    from forethought.ui.app import show_error

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        on_ready()
        yield
        # uvicorn ends the process after a SIGTERM, before any `finally` of ours.
        close()

    def script() -> None:
        draw()

    return st.App(script, secrets=secrets, lifespan=lifespan, on_script_error=show_error)


def _run(app: Guard, listener: socket.socket) -> None:
    import uvicorn

    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=3)
    uvicorn.Server(config).run(sockets=[listener])
