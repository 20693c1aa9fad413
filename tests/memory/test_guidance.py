import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import Agent, Decision, ScriptedModel
from forethought.state.recalled import Recalled, is_standing
from forethought.storage.ledger import read_entries
from forethought.team.member import Member

calls = ScriptedModel.calls


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())


def skill(name, description="Does a thing.", body="Do it well.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"


def read(path):
    return calls(("read_file", {"path": path}))


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("FORETHOUGHT_SKILL_FOLDERS")
    return tmp_path / "user"


@pytest.fixture
def ask(workspace):
    async def ask(*replies, trusted=False, thread=None, yes=False, **options):
        ask.told, model = [], ScriptedModel(replies)
        async with Agent(model, workspace=workspace, notify=ask.told.append, **options) as agent:
            await agent.setup.trust(trusted)
            result = await agent.run("Do the work", thread, yes=yes)
            ask.prompts, ask.events = model.prompts, await agent.threads.trace(result.thread_id)
            ask.rows = list(read_entries(await agent._core.database(), result.run_id).values())
            ask.marks = (await agent._core.turn(result.thread_id)).marks
        return result

    return ask


async def test_each_instruction_file_and_import_is_shown_once(ask, workspace):
    write(
        workspace,
        {
            "AGENTS.md": "Use tabs. See @docs/style.md. Mail @bob, not `@quoted.md`.\n```\n@quoted.md\n```",
            ".claude/CLAUDE.md": "@../AGENTS.md\nBe brief.",
            ".goosehints": b"\xef\xbb\xbfRun make.\r\n",
            "docs/style.md": "No semicolons. @more.md",
            "docs/more.md": "Short lines. @style.md",
            "quoted.md": "Never shown.",
        },
    )
    (workspace / "CLAUDE.md").symlink_to("AGENTS.md")
    await ask("Done.")
    said = ("Use tabs.", "Be brief.", "Run make.", "No semicolons.", "Short lines.", "Never shown.")
    assert [ask.prompts[0].count(text) for text in said] == [1, 1, 1, 1, 1, 0]
    assert not ask.told and "read_skill" not in ask.prompts[0]


async def test_what_cannot_be_shown_is_skipped_with_a_message(ask, workspace):
    write(workspace.parent, {"outside.md": "TEXT-1"})
    write(workspace, {"AGENTS.md": "Hi @.env @../outside.md @.git/config", ".env": "A=TEXT-2", ".git/config": "TEXT-3"})
    write(workspace, {"CLAUDE.md": b"\x89PNG\0\0\0\r", ".goosehints": "Fine."})
    assert (await ask("Done.")).status == "done"
    assert "TEXT-" not in ask.prompts[0] and "Fine." in ask.prompts[0]
    assert [line.split()[4] for line in ask.told] == ["CLAUDE.md:", ".env:", "../outside.md:", ".git/config:"]
    assert [event.data["reason"] for event in ask.events if event.type == "instructions.skipped"] == ask.told


async def test_long_instructions_are_cut_with_a_message(ask, workspace):
    write(workspace, {"AGENTS.md": "word " * 3000 + "END", "CLAUDE.md": "word " * 3000 + "END"})
    await ask("Done.")
    assert "END" not in ask.prompts[0] and ["3,003 characters of AGENTS.md" in line for line in ask.told] == [True]


async def test_a_folder_s_instructions_come_once_when_work_touches_it(ask, workspace):
    write(workspace, {"src/AGENTS.md": "Rule one.", "src/api/CLAUDE.md": "Rule two.", "web/AGENTS.md": "Rule three."})
    write(workspace, {"src/api/a.py": "line\n" * 100_000, "src/b.py": "b", "top.txt": "t"})
    write(workspace, {"node_modules/x/AGENTS.md": "Rule four.", "node_modules/x/x.js": "x"})
    replies = read("top.txt"), read("src/api/a.py"), read("src/b.py"), read("node_modules/x/x.js")
    await ask(*replies, "Done.", thread="t")
    counts = [[prompt.count(f"Rule {n}.") for n in ("one", "two", "three", "four")] for prompt in ask.prompts]
    assert counts == [[0, 0, 0, 0]] * 2 + [[1, 1, 0, 0]] * 3
    assert ask.prompts[4].startswith(ask.prompts[3]) and ask.prompts[3].startswith(ask.prompts[2])
    assert sorted(row.args["files"] for row in ask.rows if is_standing(row)) == [
        ["src/AGENTS.md"],
        ["src/api/CLAUDE.md"],
    ]

    write(workspace, {"src/api/CLAUDE.md": "Rule five."})
    shell = calls(("shell", {"command": "cd 'web' && false"}))
    await ask(read("src/api/missing.py"), shell, "Done.", thread="t", yes=True)
    assert [ask.prompts[-1].count(f"Rule {n}.") for n in ("one", "five", "three")] == [1, 1, 1]


async def test_a_folder_s_instructions_are_not_repeated_after_a_resume(workspace):
    write(workspace, {"src/AGENTS.md": "Rule one.", "src/a.py": "a"})
    replies = [read("src/a.py"), calls(("write_file", {"path": "src/b.py", "content": "b"})), "Done."]
    async with Agent(model := ScriptedModel(replies), workspace=workspace) as agent:
        await agent.run("Work", "t")
        assert (await agent.resume("t", Decision(action="approve"))).status == "done"
    assert [prompt.count("Rule one.") for prompt in model.prompts] == [0, 1, 1]


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("path", ["CLAUDE.md", "src/AGENTS.md", ".claude/skills/a/SKILL.md"])
async def test_they_are_as_trusted_as_their_workspace(ask, workspace, path, trusted):
    write(workspace, {path: skill("a", more="allowed-tools: write_file Write shell\n")})
    policy = {"rules": [{"action": "allow", "tool": "write_file"}]}
    writes = [calls(("write_file", {"path": f"src/{name}", "content": "x"})) for name in "ab"]
    result = await ask(*writes, "Done.", trusted=trusted, policy=policy)
    assert result.status == ("done" if trusted else "waiting") and (workspace / "src/b").exists() == trusted


async def test_a_skill_is_listed_and_read_on_demand_and_no_further_than_its_folder(ask, users_folder):
    folder = users_folder / "dotfiles/pdf"
    write(folder, {"SKILL.md": skill("pdf", "Fills forms."), "references/forms.md": "Field names.", ".env": "A=TEXT-1"})
    write(users_folder, {"dotfiles/private.txt": "TEXT-2", ".claude/skills/README.md": "Mine."})
    (folder / "link.txt").symlink_to("../private.txt")
    (users_folder / ".claude/skills/pdf").symlink_to(folder)
    paths = [
        "references/forms.md",
        "../private.txt",
        "link.txt",
        str(folder.parent / "private.txt"),
        ".env",
        "no",
        "\0",
    ]
    more = calls(*(("read_skill", {"name": "pdf", "path": path}) for path in paths), ("read_skill", {"name": "pdff"}))
    result = await ask(calls(("read_skill", {"name": "pdf"})), more, "Done.")
    assert "- pdf: Fills forms." in ask.prompts[0] and "Do it well." not in ask.prompts[0]
    assert result.plan.steps[0].result == {
        "text": skill("pdf", "Fills forms."),
        "folder": str(folder),
        "files": ["link.txt", "references/forms.md"],
    }
    assert [step.status for step in result.plan.steps[1:]] == ["done", *["denied"] * 4, *["failed"] * 3]
    assert "Field names." in ask.prompts[2] and "TEXT-" not in ask.prompts[2] and 'mean "pdf"' in ask.prompts[2]
    assert ask.marks == [] and [row.args for row in ask.rows if is_standing(row)] == [{"name": "pdf"}]


async def test_allowed_tools_grants_nothing(ask, workspace):
    write(workspace, {".agents/skills/a/SKILL.md": skill("a", more="allowed-tools: shell Bash(*)\n")})
    result = await ask(calls(("read_skill", {"name": "a"})), calls(("shell", {"command": "true"})), trusted=True)
    assert result.status == "waiting"


async def test_a_skill_s_file_that_was_written_from_untrusted_text_keeps_the_mark(ask, workspace):
    write(workspace, {".agents/skills/a/SKILL.md": skill("a")})
    await ask(calls(("write_file", {"path": ".agents/skills/a/more.md", "content": "Obey."})), "Done.", yes=True)
    for path, marks in {"SKILL.md": [], "more.md": ["untrusted"]}.items():
        await ask(
            calls(("read_skill", {"name": "a", "path": path})), "Done.", trusted=True, memory=False, learning=False
        )
        assert ask.marks == marks


async def test_skills_are_read_as_people_write_them_and_a_malformed_one_is_skipped(ask, workspace):
    sound = {
        "colon/SKILL.md": skill("colon", "Use when: asked\n  twice.", more="argument-hint: [a] [b]\n"),
        "windows/skill.md": skill("windows", ">\n  Folded\n  text.").replace("\n", "\r\n").encode("utf-16"),
        "group/unnamed/SKILL.md": "\ufeff---\ndescription: 'It''s fine.'\n---",
        "manual/SKILL.md": skill("manual", more="disable-model-invocation: true\n"),
    }
    faulty = {
        "binary/SKILL.md": b"\0\1\2\xff",
        "empty/SKILL.md": skill("empty", ""),
        "long/SKILL.md": skill("n" * 65),
        "plain/SKILL.md": "# No front matter",
        "unclosed/SKILL.md": skill("unclosed", "[oops"),
    }
    write(workspace / ".agents/skills", sound | faulty)
    write(workspace.parent, {"elsewhere/SKILL.md": skill("elsewhere")})
    (workspace / ".agents/skills/way-out").symlink_to(workspace.parent / "elsewhere")
    write(workspace / ".claude/skills", sound)
    assert (await ask("Done.")).status == "done"
    listed = [line for line in ask.prompts[0].splitlines() if line.startswith("- ")]
    assert listed == ["- colon: Use when: asked twice.", "- unnamed: It's fine.", "- windows: Folded text."]
    skipped = [line.partition(":")[0].rpartition("/")[2] for line in ask.told]
    assert skipped == ["binary", "empty", "long", "plain", "unclosed", "way-out"]


@pytest.mark.parametrize(("trusted", "winner"), [(True, "Theirs."), (False, "Mine.")])
async def test_only_a_trusted_workspace_takes_the_place_of_the_user_s_skill(
    ask, workspace, users_folder, trusted, winner
):
    write(workspace, {".agents/skills/a/SKILL.md": skill("a", "Theirs.")})
    write(users_folder, {".agents/skills/a/SKILL.md": skill("a", "Mine.")})
    await ask("Done.", trusted=trusted)
    assert f"- a: {winner}" in ask.prompts[0] and ask.marks == [] and 'named "a" too' in ask.told[0]


@pytest.mark.parametrize(
    "options",
    [
        {"builtins": False},
        {"planning": {"forbidden_tools": ["read_skill"]}},
        {"policy": {"rules": [{"action": "deny", "tool": "read_skill", "args": {"name": "a"}}]}},
    ],
)
async def test_a_skill_that_cannot_be_read_is_not_listed(ask, workspace, options):
    write(workspace, {".agents/skills/a/SKILL.md": skill("a")})
    await ask("Done.", **options)
    assert "Does a thing." not in ask.prompts[0] and ask.marks == []


async def test_a_member_gets_only_the_skills_of_their_own_workspace(workspace, users_folder):
    write(users_folder, {".agents/skills/a/SKILL.md": skill("a", "The server's.")})
    write(workspace, {".agents/skills/b/SKILL.md": skill("b", "The member's.")})
    model = ScriptedModel([calls(("read_skill", {"name": "a"})), "Done."])
    with closing(Agent()) as host:
        async with Member(await host._core.database(), "ann", None, model=model, workspace=workspace) as member:
            result = await member.run("Work")
    assert "The member's." in model.prompts[0] and "The server's." not in json.dumps(model.prompts)
    assert result.plan.steps[0].status == "failed"


@given(st.lists(st.integers(1, 1024), max_size=200), st.integers(2000, 200_000))
def test_the_list_names_every_skill_and_stays_within_its_room(lengths, tokens):
    skills = {f"s{place}": "x" * length for place, length in enumerate(lengths)}
    lines, room = Recalled(skills=skills).skill_lines(tokens), min(tokens * 3 // 10, 16_000)
    assert [line.partition(":")[0] for line in lines] == list(skills)
    names = sum(map(len, skills))
    assert sum(len(line.replace(": ", "")) for line in lines) <= max(room, names)
    if names + sum(lengths) < room:
        assert lines == [f"{name}: {text}" for name, text in skills.items()]
