"""A write changes a file's text, and nothing else about it."""

import codecs
import os
import re
import resource
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import InputError, ToolError
from forethought.text.decoding import Decoded, with_content
from forethought.tools.builtin.editing import with_edit
from tests.execution.kit import agent_for, plan_file, step

FORMS = [
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"", "cp1252"),
]
CHANGES = [("write_file", {"content": "Müller\nzwei\n"}), ("edit_file", {"old": "ler\neins", "new": "ler\nzwei"})]
ENDS = st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=2, max_size=8)


@contextmanager
def room_for(size):
    """No file can grow past it, as on a full disk."""
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)


@pytest.mark.parametrize(("tool", "change"), CHANGES)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("bom", "codec"), FORMS)
async def test_the_encoding_the_bom_and_the_line_ends_stay(call, write, tool, change, end, bom, codec):
    file = write("a.txt", bom + f"Müller{end}eins{end}".encode(codec))
    await call(tool, path="a.txt", **change)
    assert file.read_bytes() == bom + f"Müller{end}zwei{end}".encode(codec)


async def test_a_character_that_the_encoding_lacks_is_refused(call, write):
    file = write("a.txt", "Müller".encode("cp1252"))
    with pytest.raises(ToolError, match="cp1252, which has no '中'"):
        await call("write_file", path="a.txt", content="中")
    assert file.read_bytes() == "Müller".encode("cp1252")


@given(ENDS, st.data())
def test_mixed_line_ends_stay_with_their_lines(ends, data):
    text, place = "".join(f"<{n}>{end}" for n, end in enumerate(ends)), data.draw(st.integers(0, len(ends) - 2))
    expected = text.replace(f"<{place}>", "new")
    assert with_edit(text, f"<{place}>\n<{place + 1}>", f"new\n<{place + 1}>", "a") == expected
    assert with_content(Decoded(text), re.sub(r"\r\n?", "\n", expected)) == expected
    added = with_edit(text, f"<{place}>", f"<{place}>\nnew", "a")
    assert added == text.replace(f"<{place}>", f"<{place}>{ends[place]}new")


@pytest.mark.parametrize(("tool", "change"), CHANGES)
async def test_the_mode_the_owner_and_both_kinds_of_link_stay(call, write, workspace, tool, change):
    for name in ("a.txt", "b.txt"):
        write(name, "Müller\neins\n").chmod(0o750)
        if os.geteuid() == 0:
            os.chown(workspace / name, 4321, 4322)
    (workspace / "hard").hardlink_to(workspace / "a.txt")
    (workspace / "soft").symlink_to("b.txt")
    before = (workspace / "a.txt").stat()
    for name in ("a.txt", "soft"):
        await call(tool, path=name, **change)
    stats = {file.name: file.stat() for file in workspace.iterdir()}
    assert {file.read_text() for file in workspace.iterdir()} == {"Müller\nzwei\n"} and len(stats) == 4
    assert {(s.st_mode, s.st_uid, s.st_gid) for s in stats.values()} == {(before.st_mode, before.st_uid, before.st_gid)}
    assert stats["hard"].st_ino == stats["a.txt"].st_ino and (workspace / "soft").is_symlink()


@pytest.mark.parametrize("is_linked", [False, True])
async def test_an_undo_with_no_room_leaves_every_file_untouched_and_works_later(workspace, write, is_linked):
    old = {"a.txt": "small", "b.txt": "x" * 20_000_000}
    for name, text in old.items():
        write(name, text)
    if is_linked:
        (workspace.parent / "hard").hardlink_to(workspace / "b.txt")
    steps = [step(name[0], "write_file", {"path": name, "content": "new"}) for name in old]
    async with agent_for(workspace) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, *steps), yes=True)
        with room_for(15_000_000), pytest.raises(InputError, match=r"b\.txt cannot be put back"):
            await agent.threads.undo("t")
        assert {file.name: file.read_text() for file in workspace.iterdir()} == dict.fromkeys(old, "new")
        await agent.threads.undo("t")
    assert {file.name: file.read_text() for file in workspace.iterdir()} == old
    assert (workspace / "b.txt").stat().st_nlink == 1 + is_linked


async def test_utf_8_with_a_broken_byte_is_not_taken_for_windows_1252(call, write):
    file = write("a.txt", "café thé".encode()[:-1])
    with pytest.raises(ToolError, match="is not text"):
        await call("edit_file", path="a.txt", old="caf", new="é")
    await call("write_file", path="a.txt", content="café ✓")
    assert file.read_text() == "café ✓"


async def test_a_write_that_would_only_convert_line_ends_says_that_it_has_not(call, write):
    write("a.txt", "a\r\n")
    assert "unchanged" in (await call("write_file", path="a.txt", content="a\n"))["notes"][0]
