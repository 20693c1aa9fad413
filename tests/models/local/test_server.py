import subprocess
import sys

import psutil
import pytest

from forethought.errors import ModelMisconfigured, ModelUnavailable
from forethought.models.local.build import build_options
from forethought.models.pool import ModelPool
from tests.models.runs import PROMPT, Run

OWNER = """
import threading
from forethought.models.local.server import start_server
start_server("", 512, len, threading.Event())
print("started", flush=True)
threading.Event().wait()
"""


@pytest.fixture
def pool(cache, llama_server):
    cache.weights.write_bytes(b"GGUF")
    pool = ModelPool()
    yield pool
    pool.close()


async def test_one_server_answers_every_run_is_replaced_if_it_dies_and_ends_with_the_pool(pool):
    first = int(await Run(pool=pool).models.write(PROMPT))
    assert int(await Run(pool=pool, limits={"cost": 1}).models.write(PROMPT)) == first
    assert "--chat-template-file" in psutil.Process(first).cmdline()

    psutil.Process(first).kill()
    second = int(await Run(pool=pool).models.write(PROMPT))
    assert second != first
    pool.close()
    assert not psutil.pid_exists(second)


async def test_another_gguf_file_keeps_its_own_template(pool, tmp_path):
    (tmp_path / "other.gguf").write_bytes(b"GGUF")
    server = psutil.Process(int(await Run(pool=pool, model=f"local:{tmp_path}/other.gguf").models.write(PROMPT)))
    assert str(tmp_path / "other.gguf") in server.cmdline()
    assert "--chat-template-file" not in server.cmdline()


async def test_a_file_that_is_not_gguf_is_refused_before_any_build(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(ModelMisconfigured, match="not a GGUF file"):
        await Run(model=f"local:{tmp_path}/page.gguf").models.write(PROMPT)


async def test_a_server_that_cannot_start_is_quoted(pool, llama_server):
    llama_server.write_text("#!/bin/sh\necho 'error: out of memory'\necho bye\nexit 1\n")
    with pytest.raises(ModelUnavailable, match=r"out of memory.*server\.log"):
        await Run(pool=pool).models.write(PROMPT)


@pytest.mark.parametrize("name", ["SEGV", "ILL", "KILL"])
async def test_a_server_that_crashes_says_so_and_quotes_no_harmless_line(pool, llama_server, name):
    llama_server.write_text(f"#!/bin/sh\necho 'warming up, with no error'\nkill -{name} $$\n")
    with pytest.raises(ModelUnavailable, match=f"it crashed with SIG{name}") as raised:
        await Run(pool=pool).models.write(PROMPT)
    assert "warming up" not in str(raised.value)


def test_a_processor_with_amx_gets_a_server_of_its_own_that_is_built_without_it(cache, tmp_path, monkeypatch):
    monkeypatch.setattr("forethought.models.local.cache.CPU_INFO", info := tmp_path / "cpuinfo")
    info.write_text("flags : avx2")
    cache.built_server.touch()
    assert cache.server() and "amx" not in " ".join(build_options())
    info.write_text("flags : avx2 amx_tile")
    assert cache.server() is None
    assert sum("-mno-amx-tile" in option for option in build_options()) == 2


def test_the_server_ends_when_its_owner_is_killed(pool):
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE, text=True) as owner:
        try:
            assert owner.stdout.readline() == "started\n"
            server = psutil.Process(owner.pid).children(recursive=True)[-1]
            assert "--port" in server.cmdline()
        finally:
            owner.kill()
    assert psutil.wait_procs([server], timeout=20)[1] == []
