"""What `undo` puts back after commands, and what `diff` shows of it."""

import os
import random
import shlex
import shutil

import pytest

from forethought import InputError
from tests.execution.kit import agent_for
from tests.execution.processes import forethought
from tests.undo.kit import bash, notes, run, stored, tree, write

ODD_TREE = r"""
mkdir -p src/deep empty kept/empty private; chmod 700 private
printf 'one\r\ntwo\r\n' > crlf.txt; printf '$Id$\n' > src/a.py; printf '\0\1\2' > src/deep/data.bin
echo run > run.sh; chmod 755 run.sh; echo own > own.txt; chmod 600 own.txt; : > nothing
ln -s src/a.py link; ln -s nowhere dangling; ln -s src folder-link
for name in $'new\nline' $'caf\xe9' ':(top)x' '-rf' 'sp ace' '"q"\' 'é*'; do echo odd > "./$name"; done
printf '* text=auto eol=lf ident\n*.bin filter=lfs\n' > .gitattributes
"""
CHANGES = {
    "edits": r"sed -i s/one/1/ crlf.txt; echo more >> src/a.py; printf '\3' >> src/deep/data.bin; echo x > nothing",
    "modes": "chmod 644 run.sh own.txt; chmod 755 private; chmod 555 src/deep; chmod +x crlf.txt",
    "links": "ln -sfn crlf.txt link; rm dangling own.txt folder-link; ln -s run.sh own.txt; mkdir folder-link",
    "a hard link": "ln -f run.sh own.txt",
    "folders": "rmdir empty kept/empty private; mkdir -p made/in/side; mv src lib; mkdir ro; touch ro/a; chmod 555 ro",
    "kinds": "rm run.sh; mkdir run.sh; echo x > run.sh/inner; rm -r src; echo x > src; rmdir empty; ln -s / empty",
    "a folder into a link": "mv src other; ln -s other src",
    "everything": r"find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +; echo x > $'\xff\n'",
    "ignore rules": "printf 'src/\\nout/\\n*.txt\\n' > .gitignore; echo x >> src/a.py; mkdir out; touch out/o n.txt",
    "a new repository": "git init -q inner; echo x > inner/x; git -C inner add x",
}


async def test_undo_restores_a_repository_byte_for_byte_after_each_kind_of_change(agent, workspace):
    bash(workspace, ODD_TREE + "git init -q; git config core.autocrlf true; git add .; git commit -qm All")
    before = tree(workspace)
    for name, command in CHANGES.items():
        await run(agent, command)
        assert tree(workspace) != before and await agent.threads.diff("t"), name
        assert await agent.threads.undo("t") and tree(workspace) == before, name
        assert await agent.threads.undo("t") == [], name


async def test_any_turn_of_random_commands_and_writes_can_be_gone_back_to(agent, workspace):
    choose, trees = random.Random(26), []
    names = ["a", "b", "a/a", "a/b", "b/a", "a/a/b"]
    forms = ["echo {2} >> {0}", "mkdir -p {0}", "rm -rf {0}", "mv {0} {1}", "cp -r {0} {1}", "chmod 7{2}0 {0}"]
    forms += ["rm -rf {0}; ln -s gone{2} {0}", "mkdir -p {0}; echo {2} > {0}/b"]

    def command():
        chosen = (choose.choice(forms).format(*choose.sample(names, 2), choose.randrange(8)) for _ in range(4))
        return "; ".join([*chosen, "true"])

    for turn in range(12):
        trees.append(tree(workspace))
        await run(agent, command(), write(f"c/{turn % 3}/d", str(turn)), f"{command()}; cp c/0/d c/{turn % 3}/d; true")
    await agent.threads.undo("t")
    assert tree(workspace) == trees[11]
    for turn in (9, 8, 3, 1):
        await agent.threads.undo("t", since=turn)
        assert tree(workspace) == trees[turn - 1]


async def test_the_diff_is_a_patch_and_says_in_words_what_a_patch_cannot(agent, workspace, tmp_path):
    bash(workspace, ODD_TREE)
    shutil.copytree(workspace, copy := tmp_path / "copy", symlinks=True)
    await run(agent, r"sed -i s/one/1/ crlf.txt 'sp ace'; echo 1 | tee $'caf\xe9' $'new\nline' 'sp ace' n; rm ./-rf")
    (tmp_path / "patch").write_bytes((await agent.threads.diff("t")).encode())
    bash(copy, "patch --binary -p1 < ../patch")
    assert tree(copy) == tree(workspace)
    await run(agent, "chmod 700 run.sh; ln -sfn n link; rmdir empty; echo >> src/deep/data.bin; rm nothing")
    assert (await agent.threads.diff("t")).splitlines() == [
        "Folder empty was deleted.",
        "Link link, to src/a.py and now to n, was changed.",
        "Empty file nothing was deleted.",
        "The mode of run.sh changed from 755 to 700.",
        "Binary file src/deep/data.bin was changed.",
    ]


async def test_what_an_undo_has_removed_is_still_in_the_diff(agent, workspace, tmp_path):
    await run(agent, "echo 1 > a")
    await agent.threads.undo("t")
    assert tree(workspace) == {}
    (tmp_path / "patch").write_text(await agent.threads.diff("t"))
    bash(workspace, "patch -p1 < ../patch")
    assert (workspace / "a").read_text() == "1\n"


async def test_a_users_own_tool_is_undone_like_a_command(workspace):
    def rename(old: str, new: str) -> None:
        """Rename a file."""
        (workspace / old).rename(workspace / new)

    (workspace / "a").write_text("text\n")
    async with agent_for(workspace, [rename]) as agent:
        await run(agent, ("rename", {"old": "a", "new": "b"}), ("rename", {"old": "b", "new": "c"}))
        assert await agent.threads.undo("t") == [workspace / "a", workspace / "c"]
    assert [(file.name, file.read_text()) for file in workspace.iterdir()] == [("a", "text\n")]


async def test_no_program_of_a_git_config_runs_and_no_variable_leads_git_elsewhere(workspace, tmp_path, monkeypatch):
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    trap.chmod(0o755)
    bash(workspace, "git init -q; echo '* filter=x' > .gitattributes; echo '*.log' > .gitignore; echo a > a.log")
    bash(workspace, "git add -f .; git commit -qm All; echo b >> a.log; git stash -q")
    config = f'[core]\nfsmonitor={trap}\nhooksPath={tmp_path}\n[filter "x"]\nclean={trap}\nsmudge={trap}\n'
    for file in (workspace / ".git/config", tmp_path / ".gitconfig"):
        with file.open("a") as opened:
            opened.write(config)
    shutil.copy(trap, workspace / "git")
    monkeypatch.setenv("PATH", f"{workspace}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, value in {"DIR": ".git", "INDEX_FILE": ".git/index", "OBJECT_DIRECTORY": ".git/objects"}.items():
        monkeypatch.setenv(f"GIT_{name}", str(workspace / value))
    before = tree(workspace)
    async with agent_for(workspace) as agent:
        await run(agent, "echo b >> a.log; echo new > new")
        await agent.threads.undo("t")
    assert tree(workspace) == before and not (tmp_path / "ran").exists()


async def test_tracked_files_are_kept_though_ignored_in_nested_repositories_and_submodules_too(agent, workspace):
    inner = "git init -q; mkdir out; echo out > .gitignore; echo 1 | tee out/tracked out/loose a.log"
    inner += "; git add -f out/tracked"
    bash(workspace, f"mkdir ../lib; cd ../lib; {inner}; git commit -qm All")
    bash(
        workspace,
        f"{inner}; git update-index --split-index; echo '*.log' >> .gitignore; mkdir nested; cd nested; {inner}",
    )
    bash(workspace, "git -c protocol.file.allow=always submodule -q add ../lib sub; echo out > sub/.gitignore")
    before = tree(workspace)
    await run(agent, "echo 2 | tee -a out/tracked nested/out/tracked nested/a.log sub/out/tracked")
    assert len(await agent.threads.undo("t")) == 4 and tree(workspace) == before
    assert "a.log, nested/out/loose, out/loose (ignored by git)" in await notes(agent)


@pytest.mark.parametrize(("rule", "is_kept"), [("*.log", False), ("*", True)])
async def test_a_repository_above_has_a_say_unless_it_ignores_the_whole_workspace(agent, workspace, rule, is_kept):
    bash(workspace, f"echo a > a.log; cd ..; git init -q; echo {shlex.quote(rule)} > .gitignore")
    await run(agent, "echo b > a.log")
    assert bool(await agent.threads.undo("t")) == is_kept


async def test_what_is_left_out_is_said_and_never_deleted_even_if_a_command_stops_ignoring_it(agent, workspace):
    bash(
        workspace,
        "mkdir data; echo 1 | tee data/a old.log; printf 'data/\\n*.log\\n' > .gitignore; truncate -s 11M big",
    )
    await run(agent, "rm .gitignore", "echo 2 >> big; rm old.log; echo 2 > data/a")
    said = forethought(workspace, "undo", "t").stderr
    assert sorted(tree(workspace)) == [".gitignore", "big", "data", "data/a"]
    assert "cannot be put back (over 10 MB): big." in said and "cannot be put back (ignored by git): old.log." in said
    assert "Snapshots leave out data, old.log (ignored by git)." in said


async def test_changed_ignore_rules_count_from_the_next_turn(agent, workspace):
    bash(workspace, "echo 1 | tee a b; echo a > .gitignore")
    await run(agent, "echo b > .gitignore")
    await run(agent, "echo 2 | tee a b")
    assert await agent.threads.undo("t") == [workspace / "a"]


async def test_ignored_files_that_the_run_made_go_unless_someone_has_added_to_them(agent, workspace):
    bash(workspace, "printf '__pycache__/\\nbuild/\\n*.log\\n' > .gitignore")
    await run(agent, "mkdir -p new/__pycache__ build; touch new/__pycache__/a a.log", "touch new/__pycache__/b build/a")
    (workspace / "build/mine").touch()
    await agent.threads.undo("t")
    assert sorted(tree(workspace)) == [".gitignore", "build", "build/a", "build/mine"]
    assert "may hold more than the run put there: build." in await notes(agent)


async def test_the_only_copy_of_what_no_snapshot_has_is_never_deleted(agent, workspace):
    bash(workspace, "mkdir data conf; echo 1 | tee data/a data/b conf/.env ../outside; truncate -s 11M big")
    bash(workspace, "printf 'data/\\nbuild/\\n' > .gitignore; sleep 0.05")
    await run(agent, "mv data/a ../outside .; mkdir build; mv data/b build; mv conf settings; mv data old", "gzip big")
    await agent.threads.undo("t")
    assert set(tree(workspace)) == {
        ".gitignore",
        "a",
        "big.gz",
        "build",
        "build/b",
        "conf",
        "conf/.env",
        "data",
        "outside",
    }
    said = await notes(agent)
    assert "no snapshot reaches: a, outside." in said and "only copy of what cannot be put back: big.gz." in said


async def test_a_secret_file_is_in_neither_the_diff_nor_the_snapshots(agent, workspace, home):
    bash(workspace, "echo API_KEY=first-secret-value > .env; echo third-secret > id_rsa; sleep 0.05")
    await run(agent, "echo B=second-secret >> .env; mv id_rsa plain", write("new.pem", "fourth-secret"))
    assert "-secret" not in await agent.threads.diff("t") and b"-secret" not in stored(home)
    assert "cannot be put back (may hold secrets): .env." in await notes(agent)
    await run(agent, "cp .env copy")
    assert "first-secret" not in await agent.threads.diff("t")


async def test_a_home_inside_the_workspace_is_no_part_of_it(workspace):
    async with agent_for(workspace, home=workspace / "state/home") as agent:
        await run(agent, "echo 1 > a", "echo 2 > b")
        assert await agent.threads.undo("t") == [workspace / "a", workspace / "b"]


async def test_undo_does_not_write_through_a_link_that_has_replaced_a_folder(agent, workspace, tmp_path):
    bash(workspace, "mkdir src ../elsewhere; echo 1 > src/a")
    await run(agent, "rm src/a")
    bash(workspace, "rmdir src; ln -s ../elsewhere src")
    with pytest.raises(InputError, match="src/a"):
        await agent.threads.undo("t")
    assert tree(tmp_path / "elsewhere") == {}


async def test_deleting_a_thread_frees_the_versions_that_only_it_had(agent, workspace, home):
    bash(workspace, "for n in $(seq 150); do echo $n > $n; done; echo first > a; echo other > b")
    await run(agent, "echo second > a", "echo third > a", thread="one")
    await run(agent, "echo changed > b", thread="two")
    await agent.threads.delete("one")
    assert [word in stored(home) for word in (b"first", b"second", b"third", b"other")] == [False, False, True, True]
    assert await agent.threads.undo("two") == [workspace / "b"]
    await agent.threads.delete("two")
    assert [path for path in (home / "snapshots").rglob("*") if path.is_file()] == []


async def test_a_workspace_that_a_command_has_deleted_comes_back(agent, workspace):
    bash(workspace, "mkdir src; echo 1 > src/a")
    before = tree(workspace)
    await run(agent, 'rm -r "$PWD"')
    await agent.threads.undo("t")
    assert tree(workspace) == before
