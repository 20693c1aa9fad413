import os

import pytest

from forethought.errors import NeedsApproval, ToolError, ToolRefused


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.md", ["a.md"]),
        ("./**/*.md", ["a.md", "docs/b.md"]),
        ("docs", ["docs/[id].py", "docs/b.md"]),
        ("docs/**", ["docs/[id].py", "docs/b.md"]),
        ("*/*.{md,py}", ["docs/[id].py", "docs/b.md"]),
        ("docs/[id].py", ["docs/[id].py"]),
        ("*.rs", []),
    ],
)
async def test_a_glob_lists_sorted_relative_paths(call, write, pattern, expected):
    for path in ("docs/b.md", "a.md", "docs/[id].py"):
        write(path)
    assert await call("list_files", pattern=pattern) == {"files": expected}


async def test_nested_gitignore_files_are_honoured(call, write):
    write(".gitignore", "\ufeff*.log\r\nbuild/\r\n!\r\n.gitignore\r\n")
    write("app/.gitignore", "!keep.log\n/local.txt\n")
    for path in ("a.log", "build/x", "app/keep.log", "app/b.log", "app/local.txt", "local.txt", ".git/config"):
        write(path)
    assert await call("list_files") == {"files": ["app/keep.log", "local.txt"]}


async def test_listing_and_searching_pass_over_what_is_not_theirs(call, write, workspace, tmp_path):
    (tmp_path / "outside.txt").write_text("needle")
    for path in ("a.txt", ".env", ".forethought/policy.yaml"):
        write(path, "hay\r\nneedle\r\n")
    write("blob", b"\0needle")
    links = {"out": tmp_path / "outside.txt", "up": tmp_path, "self": "self", "again": ".", "alias": ".env"}
    for name, target in links.items():
        (workspace / name).symlink_to(target)
    os.mkfifo(workspace / "pipe")
    assert await call("list_files") == {"files": [".env", "a.txt", "alias", "blob"]}
    found = await call("search_files", pattern="ne+dle$")
    assert found == {"matches": [{"path": "a.txt", "line": 2, "text": "needle"}], "truncated": False}
    for path in ("out", "up/outside.txt", "../outside.txt", str(tmp_path / "outside.txt"), ".forethought/policy.yaml"):
        with pytest.raises(ToolRefused):
            await call("read_file", path=path)
    with pytest.raises(ToolRefused):
        await call("list_files", pattern="../*")
    with pytest.raises(NeedsApproval):
        await call("read_file", path="alias")
    assert (await call("read_file", {"approved": True}, path=".env"))["total_lines"] == 2


async def test_text_is_read_exactly_or_by_numbered_range(call, write):
    write("a.txt", "\ufeffone\r\ntwo\x0c\nthree")
    assert await call("read_file", path="a.txt") == {"text": "one\r\ntwo\x0c\nthree", "total_lines": 3}
    part = await call("read_file", path="a.txt", start_line=2, end_line=9, numbered=True)
    assert part["text"] == "2\ttwo\x0c\n3\tthree"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "note.txt"}, r"Did you mean notes\.txt"),
        ({"path": "."}, "is a folder"),
        ({"path": "a\0"}, "not a usable path"),
        ({"path": "latin.txt"}, "save it as UTF-8"),
        ({"path": "notes.txt", "start_line": 9}, "has 2 lines"),
        ({"path": "notes.txt", "start_line": 2, "end_line": 1}, "no range"),
        ({"path": "notes.txt"}, "start_line and end_line"),
    ],
)
async def test_a_read_that_cannot_work_says_why(call, write, arguments, message):
    write("notes.txt", "one\ntwo\n")
    write("latin.txt", b"caf\xe9")
    with pytest.raises(ToolError, match=message):
        await call("read_file", {"result_bytes": 5}, **arguments)


async def test_a_search_is_bounded(call, write, monkeypatch):
    write("many.txt", ("a" * 1000 + "needle\n") * 201)
    found = await call("search_files", pattern="needle")
    assert (len(found["matches"]), found["truncated"]) == (200, True)
    assert found["matches"][0]["text"] == "a" * 100 + "needle"
    with pytest.raises(ToolError, match="not a regular expression"):
        await call("search_files", pattern="(")
    monkeypatch.setattr("forethought.tools.builtin.reading.LINE_SECONDS", 0.05)
    with pytest.raises(ToolError, match="takes too long"):
        await call("search_files", pattern="(a|aa)+$")


async def test_a_phrase_that_no_line_has_gives_the_lines_with_its_words(call, write):
    write("a.md", "Parking is free.\nThe office opens at nine.\n")
    write(".env", "OFFICE_OPENS=secret")
    found = await call("search_files", pattern="when the office opens")
    assert (found["matches"], [line["text"] for line in found["similar"]]) == ([], ["The office opens at nine."])
    assert "similar" not in await call("search_files", pattern="canteen menu")
