import os
from pathlib import Path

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
        ({"path": "blob"}, "save it as UTF-8"),
        ({"path": "notes.txt", "start_line": 9}, "has 2 lines"),
        ({"path": "notes.txt", "start_line": 2, "end_line": 1}, "no range"),
        ({"path": "notes.txt"}, "start_line and end_line"),
    ],
)
async def test_a_read_that_cannot_work_says_why(call, write, arguments, message):
    write("notes.txt", "one\ntwo\n")
    write("blob", b"\x89\0\0")
    with pytest.raises(ToolError, match=message):
        await call("read_file", {"result_bytes": 5}, **arguments)


async def test_a_search_is_bounded(call, write, monkeypatch):
    write("many.txt", ("a" * 1000 + "needle\n") * 201)
    found = await call("search_files", pattern="needle")
    assert (len(found["matches"]), found["truncated"]) == (200, True)
    assert found["matches"][0]["text"] == "…" + "a" * 100 + "needle"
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


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("app/[id]/*.tsx", ["app/[id]/page.tsx"]),
        ("**/[id]/*.{tsx,md}", ["app/[id]/page.tsx"]),
        ("{app,lib}/[id]/[p-q]*", ["app/[id]/page.tsx"]),
        ("app/[id]/*.css", []),
        ("app/[[...slug]]/*", ["app/[[...slug]]/page.tsx"]),
        ("report [2024]*.csv", ["report [2024] Q1.csv"]),
        ("{a,b}/*.{txt,md}", ["{a,b}/x.txt"]),
        ("app/[h-j]/*.tsx", ["app/i/page.tsx"]),
        ("app/[[]id]/*.tsx", ["app/[id]/page.tsx"]),
        ("{a,{app/i,c}}/*.{txt,css}", ["a/x.txt", "app/i/page.css"]),
    ],
)
async def test_brackets_and_braces_mean_themselves_where_a_name_has_them(call, write, pattern, expected):
    pages = [f"{folder}/page.tsx" for folder in ("app/[id]", "app/i", "other/d", "app/[[...slug]]")]
    for path in (*pages, "app/i/page.css", "report [2024] Q1.csv", "report 2.csv", "{a,b}/x.txt", "a/x.txt"):
        write(path, "needle")
    assert await call("list_files", pattern=pattern) == {"files": expected}
    assert [one["path"] for one in (await call("search_files", pattern="needle", glob=pattern))["matches"]] == expected


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
async def test_text_is_read_and_searched_however_it_was_saved(call, write, codec):
    write("a.txt", ("\ufeff" * (codec == "utf-16-be") + "Name\r\nMüller\r\n").encode(codec))
    write(".gitignore", "übrig.txt\r\n".encode(codec.removesuffix("-be")))
    write("übrig.txt", "Müller")
    read, found = await call("read_file", path="a.txt"), await call("search_files", pattern="^Müller$", glob="*.txt")
    assert (read["text"], found["matches"]) == ("Name\r\nMüller\r\n", [{"path": "a.txt", "line": 2, "text": "Müller"}])
    notes = ["Not UTF-8, so read as Windows-1252, which may give wrong letters: a.txt."] if codec == "cp1252" else None
    assert read.get("notes") == found.get("notes") == notes


async def test_a_name_that_is_not_utf_8_is_noted(call, write):
    for name in (b"caf\xe9.txt", b"d\xe9j\xe0/a.txt", b"b.txt"):
        write(os.fsdecode(name), "needle")
    notes = [r"Left out, because the name is not UTF-8: caf\xe9.txt, d\xe9j\xe0/a.txt."]
    assert await call("list_files") == {"files": ["b.txt"], "notes": notes}
    assert (await call("search_files", pattern="needle"))["notes"] == notes
    assert await call("list_files", pattern="**/*.md") == {"files": []}


async def test_what_a_search_cannot_read_is_noted(call, write, monkeypatch):
    def unless_closed(function):
        # Permissions do not bind root, who may be running the tests.
        def call_it(path):
            if "closed" in os.path.basename(path):  # noqa: PTH119
                raise PermissionError(13, "Permission denied")
            return function(path)

        return call_it

    files = {"big.log": "needle" * 9, "closed/a.txt": "", "closed.txt": "", "wide.txt": "ab".encode("utf-32")}
    for path, content in (files | {"photo.png": b"\x89PNG\0"}).items():
        write(path, content)
    monkeypatch.setattr("forethought.tools.builtin.reading.MAX_READ_BYTES", 50)
    monkeypatch.setattr(os, "scandir", unless_closed(os.scandir))
    monkeypatch.setattr(Path, "read_bytes", unless_closed(Path.read_bytes))
    assert (await call("search_files", pattern="needle"))["notes"] == [
        "Left out, because the folder cannot be entered: closed/.",
        "Not searched, because larger than 50 bytes: big.log.",
        "Not searched, because not text in UTF-8, UTF-16 or Windows-1252: wide.txt.",
        "Not searched, because unreadable (Permission denied): closed.txt.",
    ]


async def test_a_table_glob_takes_a_folder_with_brackets_by_its_name(call, write):
    write("sales [2]/a.csv", "n\n1\n")
    write("sales 2/a.csv", "n\n2\n")
    assert (await call("query_table", path="sales [2]/*.csv", sql="SELECT n FROM data"))["rows"] == [{"n": 1}]
