import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from filelock import FileLock

from forethought.errors import ModelMisconfigured, ModelUnavailable, RunCancelled
from forethought.models.local import is_ready, local_model_status
from forethought.models.local.preparation import prepare
from tests.models.local.checkpoint import write_checkpoint

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """As much of a model hub as a download needs."""

    def do_HEAD(self):
        files = {path.name: path.read_bytes() for path in self.server.folder.iterdir()}
        if "/tree/" in self.path:
            listing = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
            body = json.dumps(listing).encode()
        elif self.path.startswith("/api/"):
            body = json.dumps(
                {"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            ).encode()
        else:
            body = files[self.path.rpartition("/")[2]]
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    write_checkpoint(tmp_path / "published")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.status = tmp_path / "published", 200
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def free_gigabytes(monkeypatch, amount):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=amount * 1e9))


def test_the_weights_are_prepared_once_after_a_forecast_and_a_failure_can_be_taken_up(
    hub, cache, llama_server, monkeypatch
):
    free_gigabytes(monkeypatch, 9)
    hub.status, said = 403, []
    with pytest.raises(ModelUnavailable, match=r"Downloading SmolLM3-3B failed.*weights\.log"):
        prepare(said.append)
    assert not is_ready()
    assert "6.2 GB download" in said[0]

    hub.status = 200
    prepare(said.append)
    assert cache.weights.read_bytes().startswith(b"GGUF")
    assert not cache.download.exists()
    assert is_ready()
    assert "is ready" in local_model_status()
    prepare(pytest.fail)


def test_a_missing_compiler_is_found_before_anything_is_fetched():
    with pytest.raises(ModelMisconfigured, match=r"C\+\+ compiler"):
        prepare(pytest.fail)
    assert "C++ compiler" in local_model_status()


def test_a_full_disk_is_found_before_anything_is_fetched(llama_server, monkeypatch):
    free_gigabytes(monkeypatch, 2)
    with pytest.raises(ModelMisconfigured, match=r"needs 8\.1 GB.*has 2\.0 GB.*FORETHOUGHT_CACHE"):
        prepare(pytest.fail)


def test_a_second_process_waits_and_can_be_interrupted(cache):
    said, abandoned = [], threading.Event()
    abandoned.set()
    with FileLock(cache.folder / "prepare.lock"), pytest.raises(RunCancelled):
        prepare(said.append, abandoned=abandoned)
    assert said == ["Another process is preparing the local model. Waiting for it."]
