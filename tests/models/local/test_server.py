import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest
from typer.testing import CliRunner

from forethought.cli.app import app
from forethought.errors import ModelMisconfigured, ModelUnavailable
from forethought.models.local.folder import server_folders
from forethought.models.pool import ModelPool
from forethought.system.temporary import servers_root
from tests.models.runs import PROMPT, Run

# A command that ends as if by Ctrl-C.
COMMAND = """
import os, signal, sys, threading
from forethought.models.local.server import find_server
server = find_server("", 512, float(sys.argv[1]), print, threading.Event())
with server.join(), server.reserve(threading.Event()):
    sys.stdout.flush()
    os.killpg(os.getpid(), signal.SIGINT)
"""


@pytest.fixture
def pool(cache, llama_server):
    cache.weights.write_bytes(b"GGUF")
    with closing(ModelPool()) as pool:
        yield pool


async def ask(pool, **model_settings):
    """The process that answers."""
    return psutil.Process(int(await Run(pool=pool, model_settings=model_settings).models.write(PROMPT)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def ends(*processes):
    deadline = time.monotonic() + 20
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not any(map(is_alive, processes))


def start_command(keep_warm, **options):
    command = [sys.executable, "-c", COMMAND, str(keep_warm)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0, **options)


async def test_commands_share_one_server_which_outlives_them_and_keeps_nothing_of_theirs(pool, servers, tmp_path):
    commands = [start_command(60, cwd=tmp_path, env=os.environ | {"GITHUB_TOKEN": "secret"}) for _ in range(2)]
    assert sum(command.communicate(timeout=60)[0].count(b"Loading") for command in commands) == 1
    (folder,) = server_folders()
    processes = folder.processes()
    assert await ask(pool, context_tokens=512) in processes
    for process in processes:
        assert "GITHUB_TOKEN" not in process.environ() and process.cwd() == str(folder.path)
        assert not process.net_connections("inet")
    assert servers.stat().st_mode & 0o777 == 0o700


async def test_a_server_is_replaced_whichever_of_its_processes_is_killed(pool):
    for victim in range(3):
        server = await ask(pool)
        assert "--chat-template-file" in server.cmdline()
        processes = [server, *server.parents()[:2]]
        processes[victim].kill()
        assert ends(*processes)


async def test_a_server_that_has_lost_its_keeper_and_its_tether_is_replaced(pool):
    server = await ask(pool)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in server_folders()[0].processes():
            if process != server:
                process.send_signal(number)
    while server_folders()[0].has_keeper():
        await asyncio.sleep(0.01)
    assert await ask(pool) != server and ends(server)


async def test_a_server_that_hangs_is_stopped(pool, monkeypatch):
    server = await ask(pool)
    server_folders()[0].socket.unlink()
    monkeypatch.setattr("forethought.models.local.server.LOAD_SECONDS", 0)
    with pytest.raises(ModelUnavailable, match="did not answer"):
        await ask(pool)
    assert ends(server)


async def test_an_idle_server_stops_but_not_during_a_request_and_a_client_that_was_kept_starts_another(pool):
    first = await ask(pool)
    (wait := server_folders()[0].path / "wait").touch()
    settings = Run(model_settings={"keep_warm_seconds": 0.3}).settings
    chat = await pool.chat(pool.cascade(settings)[0], settings)
    request = asyncio.create_task(chat.ainvoke("Hi"))
    await asyncio.sleep(0.8)
    wait.unlink()
    assert int((await request).text) == first.pid
    assert ends(first)
    second = psutil.Process(int(chat.invoke("Hi").text))
    assert second != first and ends(second)


async def test_with_no_time_to_keep_warm_the_server_stops_with_its_last_user(pool):
    server = await ask(pool, keep_warm_seconds=0, context_tokens=512)
    start_command(0).communicate(timeout=60)
    await asyncio.sleep(0.3)
    assert is_alive(server)
    pool.close()
    assert ends(server)


async def test_other_options_or_files_get_another_server_which_displaces_only_those_without_a_user(pool, cache):
    first, second = await ask(pool), await ask(pool, context_tokens=512)
    assert first != second and is_alive(first)
    pool.close()
    cache.weights.write_bytes(b"GGUF, newer")
    assert await ask(pool) not in (first, second)
    assert ends(first, second)


async def test_the_commands_show_the_server_and_stop_it(pool):
    def local(command):
        return asyncio.to_thread(lambda: CliRunner().invoke(app, ["local", command]).output)

    server = await ask(pool)
    assert f"Process {server.pid} serves" in await local("status")
    assert "Stopped 1 server." in await local("stop")
    assert not is_alive(server)
    assert "No server is running" in await local("status")


@pytest.mark.parametrize("flaw", ["open", "link", "another's"])
async def test_a_folder_that_someone_else_may_have_filled_is_refused(pool, servers, tmp_path, flaw):
    if flaw == "link":
        servers.symlink_to(tmp_path / "bin")
    else:
        servers.mkdir(mode=0o700)
    if flaw == "open":
        servers.chmod(0o777)
    if flaw == "another's":
        if os.geteuid():
            pytest.skip("Only root can give a folder away.")
        os.chown(servers, 12345, 12345)
    with pytest.raises(ModelMisconfigured, match="only you can open"):
        await ask(pool)


def test_a_tmpdir_that_is_too_long_or_that_others_can_rearrange_is_passed_over(servers, monkeypatch):
    for name, mode, is_used in [("own", 0o700, True), ("open", 0o777, False), ("long" * 20, 0o700, False)]:
        (folder := servers.parent / name).mkdir()
        folder.chmod(mode)
        monkeypatch.setenv("TMPDIR", str(folder))
        assert (servers_root().parent == folder) == is_used


async def test_a_server_that_fails_on_the_gpu_is_started_on_the_cpu(pool, llama_server):
    failing = 'import os\nassert os.environ["LLAMA_ARG_DEVICE"] == "none"\nimport os,'
    llama_server.write_text(llama_server.read_text().replace("import os,", failing))
    assert await ask(pool) == await ask(pool)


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
