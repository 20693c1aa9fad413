"""Writes a home with edits, big results and schedules. Run it with that release's code, given the folder to fill."""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from forethought import Agent

# What stands for the workspace in the stored home.
PLACE = "/workspace"
BEFORE = "".join(f"line {number}\r\n" for number in range(3000))


def move_workspace(home, old, new):
    with closing(sqlite3.connect(home / "forethought.db")) as database:
        for table, column in (("edits", "path"), ("runs", "body"), ("schedules", "body"), ("events", "body")):
            database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [str(old), str(new)])
        database.commit()
        database.execute("VACUUM")


async def write(home, workspace):
    (workspace / "notes.txt").write_bytes(BEFORE.encode())
    steps = [
        {"id": "a", "tool": "edit_file", "args": {"path": "notes.txt", "old": "line 7\n", "new": "seven\n"}},
        {"id": "b", "tool": "write_file", "args": {"path": "new.txt", "content": "new"}},
        {"id": "c", "tool": "read_file", "args": {"path": "notes.txt"}, "after": ["a", "b"]},
    ]
    (workspace / "plan.json").write_text(json.dumps({"steps": steps}))
    async with Agent(workspace=workspace, home=home, memory=False, learning=False) as agent:
        for thread in ("edits", "other"):
            (workspace / "notes.txt").write_bytes(BEFORE.encode())
            (workspace / "new.txt").unlink(missing_ok=True)
            assert (await agent.run(thread=thread, plan=workspace / "plan.json", yes=True)).status == "done"
        await agent.schedules.add("usual", "Greet me.", every="1d", timezone="UTC")
        await agent.schedules.add("chosen", "Greet me.", every="1d", timezone="UTC", retries=5)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(write(Path(sys.argv[1]), Path(folder)))
        move_workspace(Path(sys.argv[1]), folder, PLACE)
