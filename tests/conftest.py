import gc
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

from forethought.config.settings import MemorySettings
from forethought.config.yaml_values import write_yaml
from forethought.models.embeddings import NoEmbeddings, embedder_named
from forethought.storage.backends import Sqlite
from forethought.storage.database import Database

pytest_plugins = ["tests.services"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# As the command line does.
gc.set_threshold(50_000)
# For the tests' processes too: none may reach the developer's keyring or open their browser.
os.environ |= {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring", "BROWSER": "true"}

SLOW_FOLDERS = {"ui", "cli", "evals", "team", "backends", "connections", "graphs", "execution", "memory", "server"}


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the workers end together."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own, and none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith(("FORETHOUGHT_", "OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FORETHOUGHT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("FORETHOUGHT_SKILL_FOLDERS", "[]")
    # Only the tests that ask for the embedding model load it.
    monkeypatch.setenv("FORETHOUGHT_MEMORY__BY_MEANING", "false")
    return tmp_path / "home"


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    database = Database(tmp_path_factory.mktemp("empty") / "forethought.db")
    database.close()
    return database.name


class AnyEngine(dict):
    """Compiled statements. SQLAlchemy's key for one begins with the engine's own dialect."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


STATEMENTS = AnyEngine()


@pytest.fixture(autouse=True)
def migrated_once(empty_database, monkeypatch):
    """Migrating takes longer than most tests do, so a new database starts as a copy. tests/storage does without."""
    migrate = Database._migrate

    def copy_first(database):
        if isinstance(database.backend, Sqlite):
            (path := Path(database.name)).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(f"{path}.lock"):
                if not path.exists():
                    shutil.copy(empty_database, path)
            database.backend.engine.update_execution_options(compiled_cache=STATEMENTS)
        migrate(database)

    monkeypatch.setattr(Database, "_migrate", copy_first)


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    return folder


@pytest.fixture
def recipe(workspace):
    """Writes a recipe file. Each of `keys` is a required parameter."""

    def write(name="recipe.yaml", keys=(), **fields):
        parameters = [{"key": k, "input_type": "string", "requirement": "required", "description": k} for k in keys]
        path = workspace / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(write_yaml({"title": "A test", "description": "For a test", "parameters": parameters} | fields))
        return path

    return write


@pytest.fixture
def penguins():
    path = Path(__file__).parents[2] / "shared/data/tables/penguins.csv"
    if not path.exists():
        pytest.skip("needs the Palmer penguins table at ../shared/data/tables/penguins.csv")
    return path


@pytest.fixture
def configure(home):
    """Writes the home's config file."""

    def configure(**settings):
        home.mkdir(exist_ok=True)
        (home / "config.yaml").write_text(json.dumps(settings))

    return configure


@pytest.fixture
def shared_data():
    def find(name):
        if not (path := Path(__file__).parents[2] / "shared/data" / name).exists():
            pytest.skip(f"needs ../shared/data/{name}")
        return path

    return find


@pytest.fixture
def by_meaning(home, monkeypatch):
    try:
        embedder_named(MemorySettings().embedding_model)(["hello"])
    except NoEmbeddings as error:
        pytest.skip(f"needs the embedding model, which is downloaded once: {error}")
    monkeypatch.setenv("FORETHOUGHT_MEMORY__BY_MEANING", "true")


@pytest.fixture
def service():
    """Starts a web server that keeps its requests. `reply` gives a status, a body and perhaps headers, or None."""
    servers = []

    def start(reply=lambda request: (200, {"ok": True})):
        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
                server.requests.append(request)
                if (given := reply(request)) is None:
                    return
                status, content, *headers = given
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else data)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = answer

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
