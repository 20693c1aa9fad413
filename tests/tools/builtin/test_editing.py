import asyncio

import pytest

from forethought.errors import ToolError, ToolRefused


async def test_a_write_is_recorded_before_it_happens(call, workspace):
    records = []
    within = {"record_edit": lambda path, before, after: records.append((path.exists(), before, after))}
    for content in ("one\r\n", "é"):
        assert await call("write_file", within, path="./new/a.txt", content=content) == {"path": "new/a.txt"}
    assert records == [(False, None, b"one\r\n"), (True, b"one\r\n", "é".encode())]
    assert [(file.name, file.read_text()) for file in (workspace / "new").iterdir()] == [("a.txt", "é")]


async def test_an_edit_keeps_the_bom_the_line_ends_and_the_mode(call, write):
    file = write("run.sh", "\ufeffa\r\nb\r\nc\r\n")
    file.chmod(0o750)
    await call("edit_file", path="run.sh", old="\nb\nc", new="\n\\1\nd")
    assert file.read_bytes() == "\ufeffa\r\n\\1\r\nd\r\n".encode()
    assert file.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("x = 1", r"2 times \(lines 1, 2\)"),
        ("aa", "2 times"),
        ("return  total", "Line 3 is the closest"),
        ("", "empty"),
    ],
)
async def test_an_edit_without_exactly_one_match_changes_nothing(call, write, old, message):
    text = "x = 1\nx = 1\nreturn total\naaa"
    file = write("a.py", text)
    with pytest.raises(ToolError, match=message):
        await call("edit_file", path="a.py", old=old, new="y")
    assert file.read_text() == text


async def test_edits_of_one_file_side_by_side_all_last(call, write):
    file = write("a.txt", "".join(f"<{number}>" for number in range(12)))
    await asyncio.gather(*(call("edit_file", path="a.txt", old=f"<{number}>", new="x") for number in range(12)))
    assert file.read_text() == "x" * 12


@pytest.mark.parametrize("path", ["../x", "up/x", ".forethought/policy.yaml", ".GIT/hooks/pre-commit", "settings/x"])
async def test_a_write_cannot_leave_the_workspace_or_change_the_agent(call, workspace, tmp_path, path):
    (workspace / "up").symlink_to(tmp_path)
    (workspace / "settings").symlink_to(".forethought")
    with pytest.raises(ToolRefused):
        await call("write_file", {"approved": True}, path=path, content="x")
    assert not (workspace / path).exists()


async def test_a_folder_that_the_settings_link_to_is_protected_too(call, write, workspace):
    write("shared/policy.yaml", "rules: []")
    (workspace / ".forethought").symlink_to("shared")
    with pytest.raises(ToolRefused):
        await call("write_file", path="shared/policy.yaml", content="x")
