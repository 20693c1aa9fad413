"""How the user gets into an app that has no password, while the machine's other users do not."""

import os
import secrets
import sys
import threading
import webbrowser
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from forethought.system.files import open_private, private_folder, rewrite
from forethought.ui.markup import render


@dataclass(frozen=True)
class Entry:
    folder: Path
    # It goes in the address, and so in terminals and histories. Each start has a new one.
    token: str = field(repr=False)
    # What a browser gets for the token. It lasts, so that open tabs find the server again after a restart.
    cookie: str = field(repr=False)

    @classmethod
    def of(cls, home: Path) -> Self:
        file = home / "tokens" / "ui-cookie"

        def kept() -> str:
            return (file.exists() and file.read_text(encoding="utf-8").strip()) or secrets.token_hex(32)

        private_folder(file.parent)
        rewrite(file, kept)
        return cls(file.parent, secrets.token_hex(24), kept())

    def address(self, origin: str) -> str:
        return f"{origin}/?token={self.token}"

    def open_browser(self, origin: str) -> None:
        """By way of a private file, since every user can read a browser's command line."""
        # With no display, Python would start a text browser in the server's terminal.
        if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
            return
        page = self.folder / f"open-{origin.rpartition(':')[2]}.html"
        with open_private(page) as file:
            file.write(render("redirect", address=self.address(origin)))
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
