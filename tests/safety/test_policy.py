"""Calls are only judged here. None is run."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.config.yaml_values import parse_yaml
from forethought.safety.policy import grant_for, judge
from forethought.state.rules import Policy, Rule
from forethought.tools.base import Tool
from forethought.tools.calls import Call
from forethought.tools.workspace import Workspace

READS = dict.fromkeys(["read_file", "list_files", "search_files", "query_table", "fetch_url"], "read")
BUILT_IN = READS | {"write_file": "write", "edit_file": "write", "shell": "external"}
UNTRUSTED = frozenset({"untrusted"})


def call(name, marked=(), mark="untrusted", plan_marks=frozenset(), **args):
    effect = BUILT_IN.get(name, "read" if name == "look_up" else "external")
    parameters = {"type": "object", "properties": {argument: {} for argument in args}}
    tool = Tool(name, "", parameters, run=None, effect=effect, builtin=name in BUILT_IN)
    return Call(tool, args, {argument: frozenset({mark}) for argument in marked}, plan_marks)


def rule(action, tool="*", untrusted=(), **args):
    return Rule(action=action, tool=tool, args=args, untrusted=list(untrusted))


@pytest.fixture
def decide(workspace, tmp_path):
    (workspace / "private").mkdir()
    for name in ("private/pay.csv", "notes.md", ".env"):
        (workspace / name).write_text("x")
    (workspace / "out").symlink_to(tmp_path)
    (workspace / "shortcut").symlink_to(workspace / "private")
    (workspace / "innocent").symlink_to(workspace / ".env")
    place = Workspace(workspace, workspace / "agent-home")
    return lambda judged, *rules, grants=(): judge(judged, Policy(rules=list(rules)), place, grants)


@pytest.mark.parametrize(
    ("judged", "action", "name"),
    [
        (call("read_file", path="notes.md"), "allow", "reads are allowed"),
        (call("list_files", pattern=".env"), "allow", "reads are allowed"),
        (call("look_up", ["id"], id=1), "allow", "reads are allowed"),
        (call("fetch_url", url="https://example.test/"), "allow", "reads are allowed"),
        (call("write_file", path="a"), "ask", "writes ask"),
        (call("shell", command="ls"), "ask", "shell commands ask"),
        (call("shell"), "ask", "shell commands ask"),
        (call("send"), "ask", "external effects ask"),
        (call("fetch_url", url="http://127.0.0.1:8/"), "ask", "private address"),
        (call("fetch_url", ["url"], "workspace", url="https://example.test/"), "ask", "derived address"),
    ],
)
def test_the_defaults_allow_reads_and_ask_about_the_rest(decide, judged, action, name):
    verdict = decide(judged)
    assert (verdict.action, verdict.rule, verdict.by_user) == (action, name, False)


@pytest.mark.parametrize(
    "judged",
    [
        call("read_file", path="../x"),
        call("read_file", path="out/x"),
        call("read_file", path="a\0b"),
        call("list_files", pattern="/etc/*"),
        call("query_table", path="a.csv", tables={"b": "../b.csv"}),
        call("write_file", path="sub/../.forethought/policy.yaml"),
        call("write_file", path=".git/hooks/pre-commit"),
        call("read_file", path="agent-home/config.yaml"),
        call("fetch_url", url="http://169.254.0.1/"),
        call("shell", command="rm -rf /"),
        call("shell", command="echo x >> .forethought/policy.yaml"),
        call("shell", command='cp x "$FORETHOUGHT_HOME/policy.yaml"'),
        call("shell", command="cd agent-home && touch policy.yaml"),
        call("shell", command="forethought trust ."),
        call("shell", command="uv run python -m forethought resume t --approve"),
        call("shell", command="x" * 200_001),
        call("shell", command="x;" * 10_000),
    ],
)
def test_nothing_lifts_a_hard_denial(decide, judged):
    assert decide(judged, rule("allow"), grants=[grant_for(judged)]).action == "deny"


@pytest.mark.parametrize("command", ["echo .forethought >> .gitignore", "grep -r --exclude-dir=.forethought x ."])
def test_mentioning_the_agents_folder_is_not_touching_it(decide, command):
    assert decide(call("shell", command=command), rule("allow")).action == "allow"


def test_deny_beats_a_grant_which_beats_ask_which_beats_allow(decide):
    send = call("send", to="a")
    allow, ask, deny, grants = rule("allow"), rule("ask", "send"), rule("deny", to="a"), [grant_for(send)]
    assert decide(send, allow).by_user
    assert decide(send, allow, ask).rule == "ask send"
    assert decide(send, allow, ask, grants=grants).action == "allow"
    assert decide(send, allow, ask, deny, grants=grants).rule == "deny any tool to=a"


def test_a_rule_needs_its_effect_and_each_of_its_arguments(decide):
    assert decide(call("send"), Rule(action="allow", effect="write")).action == "ask"
    assert decide(call("send", amount=5), rule("allow", amount=5)).action == "allow"
    assert decide(call("send"), rule("deny", to="*")).action == "ask"
    both = call("send", to=["a@corp.test", "b@other.test"])
    assert decide(both, rule("allow", to="*@corp.test")).action == "ask"
    assert decide(both, rule("deny", to="*@other.test")).action == "deny"


@pytest.mark.parametrize("pattern", ["private", "private/", "./private/*", "private/**", "**/pay.csv"])
@pytest.mark.parametrize(
    "judged",
    [
        call("read_file", path="./x/../private/pay.csv"),
        call("read_file", path="PRIVATE/pay.csv"),
        call("edit_file", path="shortcut/pay.csv"),
        call("query_table", path="a.csv", tables={"b": "private/pay.csv"}),
        call("query_table", path="*/*.csv"),
        call("query_table", path="{private,public}"),
        call("search_files", pattern="x", glob="**/*.csv"),
        call("search_files", pattern="x"),
    ],
)
def test_one_deny_on_a_path_holds_for_every_file_tool(decide, pattern, judged):
    assert decide(judged, rule("deny", path=pattern)).action == "deny"
    assert decide(call("search_files", pattern="x", glob="*.md"), rule("deny", path=pattern)).action == "allow"


def test_a_search_whose_glob_is_not_known_yet_is_not_denied_for_its_default(decide):
    search = replace(call("search_files", pattern="x"), partial=True)
    assert decide(search, rule("deny", path="private")).action != "deny"


@pytest.mark.parametrize(
    ("judged", "ban"),
    [
        (call("pay", amount=5.0), rule("deny", amount=5)),
        (call("read_file", path="prive\u0301/a"), rule("deny", path="priv\u00e9")),
        (call("shell", command="git push"), rule("deny", command="git\u00a0push")),
    ],
)
def test_a_ban_holds_for_a_spelling_that_looks_the_same(decide, judged, ban):
    assert decide(judged, ban).action == "deny"


def test_a_deny_on_a_workbook_holds_for_its_sheets(decide):
    assert decide(call("query_table", path="pay.xlsx#2024"), rule("deny", path="*.xlsx")).action == "deny"


def test_an_allowed_path_is_the_real_one(decide, workspace):
    actions = {
        path: decide(call("write_file", path=path), rule("allow", path="docs/**"), rule("allow", path="shortcut/*"))
        for path in ("docs/a/b.md", f"{workspace}/docs/b.md", "docs/../b.md", "shortcut/b.md")
    }
    assert [verdict.action for verdict in actions.values()] == ["allow", "allow", "ask", "ask"]


@pytest.mark.parametrize(
    "judged",
    [
        call("read_file", path=".env"),
        call("read_file", path="innocent"),
        call("write_file", path="sub/.env"),
        call("shell", command="cat .env"),
        call("shell", command="cat .en*"),
        call("shell", command="sh -c 'wc < .env'"),
    ],
)
def test_a_secret_file_asks_under_a_broad_permission(decide, judged):
    verdict = decide(judged, rule("allow"), rule("allow", command="cat *"))
    assert (verdict.action, verdict.rule) == ("ask", "secret file")


def test_a_word_that_only_sounds_secret_is_not_a_file(decide):
    assert decide(call("shell", command="grep secret notes.md"), rule("allow", command="grep *")).action == "allow"


def test_a_permission_that_names_the_secret_file_counts(decide):
    assert decide(call("read_file", path="./.env"), rule("allow", "read_file", path=".env")).action == "allow"


@pytest.mark.parametrize("pattern", ["https://example.test/*", "https://example.test*", "https://*example.test/*"])
@pytest.mark.parametrize(
    ("url", "covered"),
    [
        ("https://example.test", True),
        ("https://EXAMPLE.test:443/a?b=c", True),
        ("https://example.test@evil.test/", False),
        ("https://data@example.test/", False),
        ("https://example.test.evil.test/", False),
        ("https://badexample.test/", False),
        ("https://evil.test/.example.test/", False),
        ("https://example.test:8443/", False),
        ("http://example.test/", False),
    ],
)
def test_a_url_permission_covers_only_its_own_origin(decide, pattern, url, covered):
    assert decide(call("fetch_url", url=url), rule("allow", url=pattern)).by_user == covered


@pytest.mark.parametrize("url", ["https://a@EVIL.test./admin", "http://evil.test:81/x/../%61dmin?x"])
@pytest.mark.parametrize("pattern", ["evil.test", "*://evil.test/admin"])
def test_a_url_ban_sees_through_other_spellings(decide, pattern, url):
    assert decide(call("fetch_url", url=url), rule("deny", url=pattern)).action == "deny"


@pytest.mark.parametrize(
    ("permission", "marked", "action"),
    [
        (rule("allow", "send"), [], "allow"),
        (rule("allow", "send"), ["body"], "ask"),
        (rule("allow", "send", to="ada"), ["body"], "ask"),
        (rule("allow", "send", to="ada"), ["to"], "allow"),
        (rule("allow", "send", ["body"], to="ada"), ["body", "to"], "allow"),
        (rule("allow", "sen*", ["body"], to="ada"), ["body"], "ask"),
        (rule("allow", "send", ["body"], to="a*"), ["body"], "allow"),
        (rule("allow", "send", ["body"], to="a*"), ["body", "to"], "ask"),
        (rule("allow", "send", ["body", "to"]), ["body", "to"], "ask"),
    ],
)
def test_a_permission_covers_untrusted_text_only_where_the_rest_is_pinned_or_the_plans_own(
    decide, permission, marked, action
):
    verdict = decide(call("send", marked, to="ada", body="hi"), permission)
    assert verdict.action == action
    assert ("does not count" in verdict.reason) == (action == "ask")


def test_a_plan_written_after_untrusted_text_marks_every_argument_and_a_bare_call(decide):
    assert decide(call("send", plan_marks=UNTRUSTED, to="a", body="b"), rule("allow", "send", to="a")).action == "ask"
    assert decide(call("reset", plan_marks=UNTRUSTED), rule("allow")).action == "ask"
    assert decide(call("reset", plan_marks=UNTRUSTED), rule("allow", "reset")).action == "allow"


def test_the_workspaces_own_text_holds_back_a_fetch_but_not_an_edit(decide):
    assert decide(call("write_file", ["content"], "workspace", path="a", content="b"), rule("allow")).action == "allow"
    fetch = call("fetch_url", ["url"], "workspace", url="https://a.example.test/?q=1")
    actions = [
        decide(fetch, rule("allow", "fetch_url", listed, url=pattern)).action
        for pattern, listed in [
            ("https://a.example.test/*", []),
            ("https://*.example.test/*", ["url"]),
            ("https://a.example.test/*", ["url"]),
            ("https://a.example.test/?q=1", []),
        ]
    ]
    assert actions == ["ask", "ask", "allow", "allow"]


def test_a_line_that_could_hide_a_banned_command_asks(decide):
    rules = rule("allow", "shell"), rule("deny", "shell", command="git push")
    assert decide(call("shell", command="ls > f"), *rules).action == "allow"
    assert decide(call("shell", command="ls \\ #; git push"), *rules).action == "ask"
    assert decide(call("shell", command="$GIT push"), *rules).action == "ask"


def test_a_shell_grant_covers_exactly_its_command(decide):
    @given(st.text("ab *?[];|>$'\n", min_size=1, max_size=12))
    def check(rest):
        grants = [grant_for(call("shell", command=f"ls {rest}"))]
        again = call("shell", plan_marks=UNTRUSTED, command=f"ls {rest}", check=False)
        assert decide(again, grants=grants).action == "allow"
        assert decide(call("shell", command=f"ls {rest}c"), grants=grants).action == "ask"

    check()


def test_an_edit_grant_covers_unmarked_edits_by_either_tool(decide):
    grants = [grant_for(call("edit_file", path="a.py"))]
    assert decide(call("write_file", path="src/b.py"), grants=grants).action == "allow"
    assert decide(call("edit_file", ["new"], path="a.py", new="x"), grants=grants).action == "ask"
    assert decide(call("delete_file", path="a.py"), grants=grants).action == "ask"


@pytest.mark.parametrize("origin", ["http://127.0.0.1:8000", "http://[::1]:8000", "https://bücher.test"])
def test_a_fetch_grant_covers_its_origin(decide, origin):
    grants = [grant_for(call("fetch_url", url=f"{origin}/a"))]
    assert decide(call("fetch_url", ["url"], url=f"{origin}/b"), grants=grants).action == "allow"
    assert decide(call("fetch_url", url="http://127.0.0.1:8001/a"), grants=grants).action == "ask"


def test_every_example_in_the_manual_is_a_valid_policy():
    manual = (Path(__file__).parents[2] / "docs/policy.md").read_text()
    policies = [Policy(**parse_yaml(text, "policy.md", 32, 0)) for text in re.findall(r"(?s)```yaml\n(.*?)```", manual)]
    assert policies
    assert Policy() not in policies
