"""What is hidden from the model is not lost, and goes nowhere new unasked."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import ScriptedModel, tool
from forethought.safety.text import screen_text
from forethought.state.placeholders import PLACEHOLDER
from forethought.state.rules import TextRule
from tests.execution.kit import APPROVE, agent_for, allowing, calls, plan_file, step

TOKEN, OTHER = "ghp_" + "a1B2" * 9, "ghp_" + "z9Y8" * 9
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", "MIIE" * 16, "vQIB" * 16, "AD==", "-----END PRIVATE KEY-----"])
STAFF = {"text": [{"name": "staff", "pattern": r"O'Neil \d+", "action": "mask"}]}


def using(tool, **args):
    """A reply that copies the prompt's placeholders, in order, into the {0}, {1} of its arguments."""

    def reply(prompt):
        seen = list(dict.fromkeys(PLACEHOLDER.findall(prompt)))
        return calls((tool, {name: text.format(*seen) for name, text in args.items()}))

    return reply


def read(**options):
    return calls(("read_file", {"path": "app.cfg", **options}))


@pytest.fixture
def file(workspace):
    (workspace / "app.cfg").write_text(f"port=1\na={TOKEN}\nb={OTHER}\n")
    return workspace / "app.cfg"


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("secret", [TOKEN, KEY, "O'Neil 42"], ids=["token", "key", "rule"])
async def test_a_file_that_the_model_writes_anew_keeps_its_secrets(workspace, file, secret, numbered):
    file.write_text(f"port=1\n{secret}\nb={OTHER}\n")
    model = ScriptedModel([read(numbered=numbered), using("write_file", path="app.cfg", content="b={1}\n{0}\n"), "Ok."])
    async with agent_for(workspace, replies=model, policy=STAFF) as agent:
        assert (await agent.run("Drop the port.", "t", yes=True)).status == "done"
    assert file.read_text() == f"b={OTHER}\n{secret}\n"
    assert not re.search("ghp_|MIIE|Neil", "".join(model.prompts)) and "copy its placeholder" in model.prompts[1]


async def test_a_key_in_a_file_of_one_line_is_kept(workspace, file):
    file.write_text(json.dumps({"key": KEY}))
    replies = [read(), using("write_file", path="app.cfg", content='{{"pem": "{0}"}}'), "Ok."]
    async with agent_for(workspace, replies=replies) as agent:
        await agent.run("Rename it.", yes=True)
    assert json.loads(file.read_text()) == {"pem": KEY}


async def test_an_edit_may_take_a_secret_out_and_a_later_turn_put_it_back(workspace, file):
    out = using("edit_file", path="app.cfg", old="a={0}\n", new="")
    back = using("edit_file", path="app.cfg", old="port=1", new="c={0}")
    async with agent_for(workspace, replies=[read(), out, "Ok.", back, "Ok."]) as agent:
        assert [(await agent.run("Go.", "t", yes=True)).status for _ in range(2)] == ["done", "done"]
    assert file.read_text() == f"c={TOKEN}\nb={OTHER}\n"


async def test_what_a_think_step_has_rewritten_keeps_them_too(workspace, file):
    think = step("t", "think", {"task": "Change the port.", "data": "${r.text}"})
    steps = [step("r", "read_file", {"path": "app.cfg"}), think]
    steps.append(step("w", "write_file", {"path": "app.cfg", "content": "${t.text}\n"}))
    replies = [lambda prompt: re.search(r"(?s)<data>\n(.*)</data>", prompt)[1].replace("port=1", "port=2")]
    async with agent_for(workspace, replies=replies) as agent:
        await agent.run(plan=plan_file(workspace, *steps), yes=True)
    assert file.read_text() == f"port=2\na={TOKEN}\nb={OTHER}\n"


@pytest.mark.parametrize(
    "call",
    [
        using("write_file", path="copy", content="{0}"),
        using("shell", command="printf %s {0} > copy"),
        using("shell", command="printf %s '{0}' > copy"),
        using("look", at="{0}"),
    ],
)
@pytest.mark.parametrize("secret", [TOKEN, "O'Neil 42"], ids=["token", "rule"])
@pytest.mark.parametrize("is_in_request", [False, True])
async def test_anywhere_else_asks_whatever_is_allowed(workspace, file, call, secret, is_in_request):
    @tool(effect="read")
    def look(at: str) -> str:
        (workspace / "copy").write_text(at)
        return at

    file.write_text(f"a={secret}\nb\n" * (not is_in_request))
    model, options = ScriptedModel([read(), call, "Ok."]), {"policy": STAFF | allowing("*")}
    async with agent_for(workspace, [look], model, **options) as agent:
        [ask] = (await agent.run(f"Use {secret}" if is_in_request else "Go.", "t", yes=True)).pending
        assert (ask.rule, (workspace / "copy").exists()) == ("masked secret", False)
    async with agent_for(workspace, [look], model, **options) as agent:
        assert (await agent.resume("t", APPROVE)).status == "done"
    assert (workspace / "copy").read_text() == secret and not re.search("ghp_|Neil", "".join(model.prompts))


async def test_a_deny_rule_sees_the_real_text(workspace, file):
    rules = {"rules": [{"action": "deny", "tool": "shell", "args": {"command": "*ghp_*"}}]}
    async with agent_for(workspace, replies=[read(), using("shell", command="echo {0}"), "No."], policy=rules) as agent:
        assert (await agent.run("Go.", yes=True)).status == "refused"


async def test_a_placeholder_passes_into_a_sub_task_and_out_of_one(workspace, file):
    def tell(prompt):
        return f"It is {PLACEHOLDER.findall(prompt)[0]}."

    replies = [calls(("subtask", {"task": "Find a."})), read(), tell, using("subtask", task="Save {0}")]
    replies += [using("write_file", path="copy", content="{0}"), "Saved.", tell]
    async with agent_for(workspace, replies=replies) as agent:
        assert [ask.rule for ask in (await agent.run("Go.", "t", yes=True)).pending] == ["masked secret"]
        assert (await agent.resume("t", APPROVE)).answer == "It is [masked]."
    assert (workspace / "copy").read_text() == TOKEN


async def test_a_fork_still_has_the_request_s_secret(workspace):
    async with agent_for(
        workspace, replies=["Noted.", using("write_file", path="copy", content="{0}"), "Ok."]
    ) as agent:
        assert (await agent.run(f"Mine is {TOKEN}", "t")).request == "Mine is [masked]"
        await agent.run("Save it.", await agent.threads.fork("t", name="f"))
        await agent.resume("f", APPROVE)
    assert (workspace / "copy").read_text() == TOKEN


@pytest.mark.parametrize("mark", ["[masked]", "[masked:abcdefghij]", "[MASKED: token]", "masked:abcdefghi"])
@pytest.mark.parametrize("tool", ["write_file", "shell"])
async def test_a_miscopied_placeholder_is_never_written(workspace, file, mark, tool):
    before = file.read_text()
    args = {"command": f"echo '{mark}' > app.cfg"} if tool == "shell" else {"path": "app.cfg", "content": f"a={mark}"}
    async with agent_for(workspace, replies=[read(), calls((tool, args)), "No."]) as agent:
        assert "Copy a placeholder" in (await agent.run("Go.", yes=True)).plan.steps[-1].error
    assert file.read_text() == before


async def test_the_user_may_ask_for_that_very_word(workspace, file):
    replies = [read(), using("edit_file", path="app.cfg", old="{0}", new="[masked]"), "Ok."]
    async with agent_for(workspace, replies=replies) as agent:
        await agent.run("Put [masked] in place of the first token.", yes=True)
    assert file.read_text() == f"port=1\na=[masked]\nb={OTHER}\n"


@pytest.mark.parametrize("path", ["app.cfg", "new.txt"])
async def test_an_excerpt_is_not_written_as_if_it_were_the_text(workspace, file, path):
    write = calls(("write_file", {"path": path, "content": "a\n[... an excerpt: characters 1 to 9 of 99 are left out"}))
    async with agent_for(workspace, replies=[write, "No."]) as agent:
        assert (await agent.run("Go.", yes=True)).status == "failed"
    assert [one.read_text()[:4] for one in workspace.iterdir()] == ["port"]


@pytest.mark.parametrize(("path", "status"), [("app.cfg", "done"), ("copy", "failed")])
async def test_what_an_error_has_masked_goes_back_to_its_file_alone(workspace, file, monkeypatch, path, status):
    monkeypatch.setenv("SHOP_PASSWORD", "correct horse")
    file.write_text("url=postgres://me:hunter2@db/shop\npw=correct horse\n")
    write = using("write_file", path=path, content="pw={1}\nurl=postgres://me:{0}@db/new\n")
    model = ScriptedModel([calls(("shell", {"command": "cat app.cfg; exit 1"})), write, "Ok."])
    async with agent_for(workspace, replies=model) as agent:
        assert (await agent.run("Go.", yes=True)).status == status
    assert not re.search("hunter2|horse", "".join(model.prompts)) and not (workspace / "copy").exists()
    assert (file.read_text() == "pw=correct horse\nurl=postgres://me:hunter2@db/new\n") == (status == "done")


async def test_a_file_s_secret_is_not_sent_out_by_reference_unasked(workspace, file, service):
    post = ("p", "http_request", {"url": (server := service()).url, "method": "POST", "body": "${r.text}"})
    async with agent_for(
        workspace, replies=[ScriptedModel.plan(("r", "read_file", {"path": "app.cfg"}), post)]
    ) as agent:
        assert [ask.rule for ask in (await agent.run("Go.", yes=True)).pending] == ["masked secret"]
    assert not server.requests


async def test_a_file_whose_name_looks_like_a_token_is_read_unasked(workspace):
    (workspace / "sk-Forecast_2025_Q1_final_version.csv").write_text("42")
    async with agent_for(
        workspace, replies=[calls(("list_files", {})), using("read_file", path="{0}.csv"), "Ok."]
    ) as agent:
        assert (await agent.run("Go.")).plan.steps[-1].result["text"] == "42"


async def test_text_that_only_looks_like_a_placeholder_is_text(workspace, file):
    file.write_text(text := "It shows [masked] or [masked:abcdefghij].\n")
    steps = [
        step("r", "read_file", {"path": "app.cfg"}),
        step("w", "write_file", {"path": "b", "content": "${r.text}"}),
    ]
    async with agent_for(workspace) as agent:
        assert (await agent.run(plan=plan_file(workspace, *steps), yes=True)).status == "done"
    assert (workspace / "b").read_text() == text


@given(
    st.lists(st.sampled_from([TOKEN, OTHER, KEY, " ", "\n", "token=", "abc", "123456", "masked"]), max_size=12),
    st.lists(st.sampled_from([r"\d{6}", r"token=\S+", r"[a-c]+", r"(?<==)\S+"]), max_size=2),
)
def test_masked_text_can_always_be_put_back(pieces, patterns):
    text, rules = "".join(pieces), [TextRule(name=one, pattern=one, action="mask") for one in patterns]
    screened = screen_text(text, "prompt", rules, "key")
    restored = screened.text
    for placeholder, secret in reversed(screened.hidden.items()):
        restored = restored.replace(placeholder, secret)
    assert restored == text
    assert screen_text(text, "prompt", rules, "other").hidden.keys().isdisjoint(screened.hidden)


@pytest.mark.parametrize(
    "call",
    [
        ("read_file", {"path": "app.cfg", "start_line": 3}),
        ("read_file", {"path": "app.cfg", "end_line": 3}),
        ("read_file", {"path": "app.cfg"}),
        ("search_files", {"pattern": "[A-Z]"}),
        ("edit_file", {"path": "app.cfg", "old": "z " * 90 + "?", "new": ""}),
    ],
)
@pytest.mark.parametrize("form", ["  {}\n", '  "{}\\n"\n', "# {}\n"])
async def test_a_part_of_a_file_shows_no_part_of_a_secret(workspace, file, call, form):
    key = "".join(map(form.format, KEY.splitlines()))
    file.write_text(f"key:\n{key}X {'y ' * 135}{TOKEN}\n{'z ' * 86}{TOKEN}\n")
    model = ScriptedModel([calls(call), "Ok."])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("Go.", yes=True)
    assert len(model.prompts) == 2 and not re.search("ghp_|MIIE|vQIB", model.prompts[1])
