import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from forethought.models.local.cache import Cache
from forethought.models.local.folder import ServerFolder

# Stands in for llama-server: it answers with its own process id, though not while a file `wait` is in its folder.
SERVER = """
import os, sys, threading, time
from socketserver import ThreadingUnixStreamServer
from tests.models import stub

ThreadingUnixStreamServer.server_port = 0
stub.ThreadingHTTPServer = lambda address, handler: ThreadingUnixStreamServer(sys.argv[-1], handler)
stub._Handler.disable_nagle_algorithm = False

def reply(request):
    while os.path.exists("wait"):
        time.sleep(0.01)
    return str(os.getpid())

with stub.Stub([reply] * 9, pages={"/health": {}}):
    threading.Event().wait()
"""


@pytest.fixture(autouse=True)
def servers(monkeypatch):
    """Where this test's servers are. `tmp_path` is too long for a socket."""
    with TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        root = Path(folder).resolve() / f"forethought-{os.geteuid()}"
        yield root
        for path in root.glob("*"):
            ServerFolder(path).stop()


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
