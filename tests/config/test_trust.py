import subprocess
import sys

import pytest

from forethought.config.trust import is_trusted, set_trusted
from forethought.errors import InputError


def test_trust_reaches_subfolders_but_not_parents_or_namesakes(home, workspace):
    assert not is_trusted(home, workspace)
    set_trusted(home, workspace, True)
    assert is_trusted(home, workspace / "sub")
    assert not is_trusted(home, workspace.parent)
    assert not is_trusted(home, workspace.with_name("workspace2"))
    set_trusted(home, workspace, False)
    assert not is_trusted(home, workspace)


def test_one_subfolder_of_a_trusted_folder_can_be_distrusted(home, workspace):
    set_trusted(home, workspace, True)
    set_trusted(home, workspace / "vendor", False)
    assert not is_trusted(home, workspace / "vendor/lib")
    assert is_trusted(home, workspace / "src")


def test_a_link_out_of_a_trusted_folder_is_not_trusted(home, workspace, tmp_path):
    set_trusted(home, workspace, True)
    (workspace / "link").symlink_to(tmp_path)
    assert not is_trusted(home, workspace / "link")


def test_several_processes_lose_no_choice(home, workspace):
    script = (
        "import sys, pathlib; from forethought.config.trust import set_trusted\n"
        "for n in range(10): set_trusted(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2], str(n)), True)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script, home, workspace / name]) for name in "abcd"]
    assert [process.wait() for process in processes] == [0] * 4
    assert all(is_trusted(home, workspace / name / str(n)) for name in "abcd" for n in range(10))


def test_a_damaged_record_is_named(home, workspace):
    home.mkdir()
    (home / "trusted.json").write_text("[]")
    with pytest.raises(InputError, match=r"trusted\.json"):
        is_trusted(home, workspace)
