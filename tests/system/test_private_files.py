"""No other user of the machine can read the home."""

import os
import shutil
from pathlib import Path

import pytest

from forethought import Agent, ScriptedModel
from forethought.config.loading import load_settings
from forethought.config.saving import save_settings
from forethought.evals.records import Conditions, open_run

NOBODY = 65534


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o777


def readable(folder):
    """The names that another user could read, once in the folder."""
    return {entry.name for entry in folder.iterdir() if not entry.is_symlink() and mode(entry) & 0o077}


async def use(agent):
    await agent.memory.add("The cat is grey.")
    assert (await agent.run("Is the cat grey?")).status == "done"


@pytest.mark.parametrize("made", ["not yet", "by mkdir", "by release 1"])
async def test_a_home_is_private_however_it_was_made(home, workspace, made):
    if made == "by mkdir":
        home.mkdir()
        (home / ".env").write_text("OPENAI_API_KEY=sk-0123456789")
    if made == "by release 1":
        shutil.copytree(Path(__file__).parents[1] / "stored_home/release_1", home)
    async with Agent(ScriptedModel(["Yes."]), workspace=workspace) as agent:
        await use(agent)
        assert (home / "forethought.db-wal").exists()
        assert (mode(home), readable(home)) == (0o700, set())


async def test_in_a_folder_with_other_things_only_what_is_ours_is_closed(home, workspace, tmp_path):
    (home / "photos").mkdir(parents=True)
    for file in (home / "notes.txt", home / ".env", tmp_path / "dotfile.yaml"):
        file.touch()
    (home / "policy.yaml").symlink_to(tmp_path / "dotfile.yaml")
    async with Agent(ScriptedModel(["Yes."]), workspace=workspace) as agent:
        await use(agent)
    open_run(home, "trial", Conditions.model_construct(), resume=False)
    assert (mode(home), readable(home), readable(home / "evals")) == (0o755, {"photos", "notes.txt"}, set())
    assert mode(tmp_path / "dotfile.yaml") == 0o644


@pytest.mark.parametrize("by_link", [False, True])
async def test_a_database_elsewhere_is_private_and_its_folder_is_left_alone(
    home, workspace, tmp_path, monkeypatch, by_link
):
    (data := tmp_path / "data").mkdir()
    if by_link:
        home.mkdir()
        (data / "records.db").touch()
        (home / "forethought.db").symlink_to(data / "records.db")
    else:
        monkeypatch.setenv("FORETHOUGHT_DATABASE_URL", f"sqlite:///{data}/records.db")
    async with Agent(ScriptedModel(["Yes."]), workspace=workspace) as agent:
        await use(agent)
        assert (data / "records.db-wal").exists()
        assert (mode(data), readable(data)) == (0o755, set())


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a file away")
def test_what_is_another_users_keeps_its_mode(home, workspace):
    home.mkdir()
    (home / "config.yaml").touch()
    for path in (home, home / "config.yaml"):
        os.chown(path, NOBODY, NOBODY)
    load_settings(workspace)
    assert (mode(home), mode(home / "config.yaml")) == (0o755, 0o644)


def test_a_draft_that_a_crash_left_does_not_open_the_settings(home, tmp_path):
    home.mkdir()
    (home / "config.yaml").symlink_to(tmp_path / "config.yaml")
    (tmp_path / "config.yaml.new").touch()
    save_settings(home, {"model": "local"})
    assert mode(tmp_path / "config.yaml") == 0o600
