"""LangGraph's real development server, with a stub for its model."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client

from tests.models.stub import Stub

ROOT = Path(__file__).parents[2]


@contextmanager
def serving(command_line, workspace, variables):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    shutil.copy(ROOT / "langgraph.json", workspace)
    program, command = command_line.split()
    arguments = [Path(sys.executable).with_name(program), command, "--no-browser", "--port", str(port)]
    arguments += ["--no-reload"] if command == "dev" else []
    with Stub() as stub, (log := workspace.with_name("server.log")).open("w") as output:
        env = {"OPENAI_BASE_URL": stub.url, "FORETHOUGHT_MODEL": "openai:stub"} | variables
        env |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
        server = subprocess.Popen(
            arguments, cwd=workspace, env=os.environ | env, stdout=output, stderr=output, process_group=0
        )
        try:
            while not is_up(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield get_sync_client(url=f"http://127.0.0.1:{port}"), stub
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/ok").is_success
    except httpx.TransportError:
        return False
