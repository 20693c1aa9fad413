"""A real `forethought ui` process, and a model endpoint whose replies belong to requests."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from forethought import Agent, ScriptedModel
from tests.models.stub import Fault, Stub, _Handler, as_doctor_wants

plan, answer = ScriptedModel.plan, ScriptedModel.answer
PATIENCE_SECONDS = int(os.environ.get("UI_PATIENCE_SECONDS", "120"))
# A streamed reply stops before this word until `Endpoint.go_on` is set.
PAUSE = "Meanwhile"

TOOLS = '''
import asyncio

from forethought import OutcomeUnknown, StepContext, ToolError, tool


@tool(effect="read")
async def wait_for(context: StepContext, name: str) -> str:
    """Wait until a file exists."""
    while not (context.workspace.root / name).exists():
        await asyncio.sleep(0.05)
    return f"{name} is there"


@tool(effect="read")
def echo(text: str) -> str:
    """Give the text back."""
    return text


def pay(context: StepContext, amount: int) -> str:
    """Pay a bill."""
    with (context.workspace.root / "payments.txt").open("a") as file:
        file.write(f"{amount}\\n")
    raise OutcomeUnknown("the bank did not reply")


def transfer(context: StepContext, amount: int, payee: str) -> str:
    """Send money."""
    if amount > 1000:
        raise ToolError("The account has too little.")
    with (context.workspace.root / "transfers.txt").open("a") as file:
        file.write(f"{amount} {payee}\\n")
    return "sent"


@tool(effect="read")
def rows_of(rows: list) -> list:
    """Give the rows back."""
    return rows


TOOLS = [wait_for, echo, pay, transfer, rows_of]
'''


class _Pausing(_Handler):
    def _stream(self, request, reply):
        write = self.wfile.write

        def write_when_allowed(data):
            if PAUSE.encode() in data:
                self.server.stub.go_on.wait(PATIENCE_SECONDS)
            return write(data)

        self.wfile.write = write_when_allowed
        super()._stream(request, reply)


class Endpoint(Stub):
    def __init__(self):
        super().__init__()
        self._server.RequestHandlerClass = _Pausing
        self.go_on = threading.Event()
        self.scripts = {}

    def script(self, request, *replies):
        self.scripts[request] = list(replies)

    def reply_to(self, request):
        prompt = "\n".join(str(message["content"]) for message in request["messages"])
        for text, replies in self.scripts.items():
            if replies and text in prompt:
                return replies.pop(0)
        return as_doctor_wants(request) if "north door" in prompt else Fault(418, "No reply is scripted for this.")

    def was_told(self, text):
        return any(text in json.dumps(request) for request in self.requests)


class Server:
    def __init__(self, folder, *arguments, **variables):
        self.home, self.workspace, self.log = folder / "home", folder / "workspace", folder / "server.log"
        self.workspace.mkdir(parents=True, exist_ok=True)
        self.tools = folder / "tools.py"
        self.tools.write_text(TOOLS)
        ours = ("FORETHOUGHT_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment = (
            inherited | {"FORETHOUGHT_HOME": str(self.home), "FORETHOUGHT_MEMORY__BY_MEANING": "false"} | variables
        )
        self.arguments = arguments
        self.port = 0

    def command(self, *arguments, **options):
        command = [sys.executable, "-m", "forethought", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.workspace, env=self.environment, stdin=subprocess.DEVNULL, **options)

    def start(self):
        with self.log.open("w") as log:
            arguments = ("ui", "--port", self.port, "--tools", self.tools, *self.arguments)
            self.process = self.command(*arguments, stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or "Forethought is at" in self.log.read_text())
        assert self.process.poll() is None, self.log.read_text()
        self.port = int(re.search(r"is at http://\S+:(\d+)", self.log.read_text())[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = "".join(re.findall(r"\?token=(\w+)", self.log.read_text()))
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def agent(self, *replies):
        """Another process's view of the same home."""
        return closing(Agent(ScriptedModel(replies), [self.tools], self.workspace, home=self.home))

    def run(self, request, thread, *replies, **options):
        return self.call(lambda agent: agent.run(request, thread, **options), *replies)

    def call(self, use, *replies):
        # Playwright holds this thread's event loop.
        with self.agent(*replies) as agent, ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, use(agent)).result()

    def transfers(self, payee):
        file = self.workspace / "transfers.txt"
        lines = file.read_text().splitlines() if file.exists() else []
        return [int(line.split()[0]) for line in lines if line.endswith(f" {payee}")]

    __enter__ = start

    def __exit__(self, *error):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return value
