import os
import sys

import pytest

from forethought.models.local.cache import Cache

# Stands in for llama-server: it answers with its own process id, if the key is right.
SERVER = """
import os, sys, threading
from http.server import ThreadingHTTPServer
from tests.models import stub

port = int(sys.argv[sys.argv.index("--port") + 1])
stub.ThreadingHTTPServer = lambda address, handler: ThreadingHTTPServer((address[0], port), handler)

def reply(request):
    allowed = server.headers[-1]["Authorization"] == "Bearer " + os.environ["LLAMA_API_KEY"]
    return str(os.getpid()) if allowed else stub.Fault(401)

with stub.Stub([reply] * 9, pages={"/health": {}}) as server:
    threading.Event().wait()
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, with no llama-server or compiler in sight."""
    monkeypatch.setenv("FORETHOUGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CXX", raising=False)
    (tmp_path / "bin").mkdir()
    (tmp_path / "cache").mkdir()
    return Cache.find()


@pytest.fixture
def llama_server(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath), prepend=os.pathsep)
    path = tmp_path / "bin" / "llama-server"
    path.write_text(f"#!{sys.executable}{SERVER}")
    path.chmod(0o755)
    return path
