"""Reads what a person types at the terminal while a run is drawn there."""

import asyncio
import codecs
import os
import re
import sys
import termios
import tty
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_ERASE, _ERASE_WORD, _ERASE_LINE = "\x7f\b", "\x17", "\x15"
# What arrow and function keys send.
_ESCAPE = re.compile(r"\x1b(\[[0-9;]*|O)?.?")


class TypingAhead:
    """The terminal's own echo would be drawn over, so the line is edited here and shown with the run."""

    def __init__(self) -> None:
        self.line = ""
        self.lines: asyncio.Queue[str] = asyncio.Queue()
        self._pressed = asyncio.Event()

    @asynccontextmanager
    async def listening(self, on_key: Callable[[], None]) -> AsyncIterator[None]:
        """It ends only once the line is sent or erased, since the rest of it could pass for an approval."""
        terminal, loop = sys.stdin.fileno(), asyncio.get_running_loop()
        decoder = codecs.getincrementaldecoder(sys.stdin.encoding)(errors="replace")

        def read() -> None:
            if not (keys := os.read(terminal, 4096)):
                loop.remove_reader(terminal)
            self.press(decoder.decode(keys) if keys else _ERASE_LINE)
            on_key()

        mode = termios.tcgetattr(terminal)
        tty.setcbreak(terminal, termios.TCSANOW)
        loop.add_reader(terminal, read)
        try:
            yield
            while self.line:
                self._pressed.clear()
                await self._pressed.wait()
        finally:
            loop.remove_reader(terminal)
            termios.tcsetattr(terminal, termios.TCSANOW, mode)

    def press(self, keys: str) -> None:
        """Lines that come at once were pasted, and are one message."""
        *ended, rest = re.split(r"\r\n?|\n", _ESCAPE.sub("", keys))
        if ended:
            self._edit("\n".join(ended))
            if self.line.strip():
                self.lines.put_nowait(self.line.strip())
            self.line = ""
        self._edit(rest)
        self._pressed.set()

    def _edit(self, keys: str) -> None:
        for key in keys:
            if key in _ERASE:
                self.line = self.line[:-1]
            elif key == _ERASE_WORD:
                self.line = self.line.rstrip().rstrip("".join(set(self.line) - set(" \t\n")))
            elif key == _ERASE_LINE:
                self.line = ""
            elif key >= " " or key in "\t\n":
                self.line += key
