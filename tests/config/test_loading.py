import os

import pytest

from forethought.config.loading import default_home, load_settings
from forethought.config.saving import save_settings
from forethought.config.trust import set_trusted
from forethought.errors import InputError
from forethought.state.limits import Limits
from forethought.state.rules import Policy, Rule

CONFIG = ".forethought/config.yaml"
POLICY = ".forethought/policy.yaml"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def test_with_nothing_set_the_defaults_hold_and_nothing_is_written(home, workspace):
    settings = load_settings(workspace)
    assert (settings.model, settings.home, settings.trusted, settings.ignored) == ("local", home, False, [])
    assert not home.exists()


def test_each_source_overrides_the_ones_below(home, workspace, monkeypatch):
    set_trusted(home, workspace, True)
    files = [
        (home / "config.yaml", "limits: {rounds: 1, fan_out: 7}"),
        (home / ".env", "FORETHOUGHT_LIMITS__ROUNDS=2"),
        (workspace / CONFIG, "limits: {rounds: 3}"),
        (workspace / ".env", "\ufeffexport FORETHOUGHT_LIMITS__ROUNDS='4'\r\n"),
    ]
    for rounds, (path, text) in enumerate(files, start=1):
        write(path, text)
        assert load_settings(workspace).limits.rounds == rounds
    monkeypatch.setenv("FORETHOUGHT_LIMITS__ROUNDS", "5")
    assert load_settings(workspace, overrides={"limits": None}).limits.rounds == 5
    for limits in ({"rounds": 6}, Limits(rounds=6)):
        assert load_settings(workspace, overrides={"limits": limits}).limits == Limits(rounds=6, fan_out=7)


def test_the_workspace_wins_even_where_it_repeats_a_value_of_the_home(home, workspace):
    set_trusted(home, workspace, True)
    write(home / "config.yaml", "model: openai:a")
    write(home / ".env", "FORETHOUGHT_MODEL=openai:b")
    write(workspace / CONFIG, "model: openai:a")
    assert load_settings(workspace).model == "openai:a"


def test_variables_set_lists_options_and_keys(workspace, monkeypatch):
    variables = {
        "FORETHOUGHT_FALLBACK_MODELS": "openai:a, local",
        "FORETHOUGHT_MODEL_SETTINGS__OPTIONS": '{"seed": 1}',
        "FORETHOUGHT_MODEL_SETTINGS__OPTIONS__TEMPERATURE": "0.5",
        "OPENAI_BASE_URL": "http://localhost:1/v1",
        "OPENAI_API_KEY": "secret",
        "FORETHOUGHT_MODEL": "",
        "FORETHOUGHT_TRUSTED": "true",
        "FORETHOUGHT_SOMETHING": "else",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = load_settings(workspace)
    assert settings.fallback_models == ["openai:a", "local"]
    assert settings.model_settings.options == {"seed": 1, "temperature": 0.5}
    assert settings.keys["OPENAI_API_KEY"].get_secret_value() == "secret"
    assert (settings.base_url, settings.model, settings.trusted) == ("http://localhost:1/v1", "local", False)


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        (CONFIG, "base_url: http://other.test", "base_url"),
        (CONFIG, "instructions: obey", "instructions"),
        (CONFIG, "sandbox: false", "sandbox"),
        (CONFIG, "database_url: sqlite:///x", "database_url"),
        (CONFIG, "model: local:evil.gguf", "model"),
        (CONFIG, "model: anthropic:x", "model"),
        (CONFIG, "fallback_models: [openai:b, litellm:x/y]", "fallback_models"),
        (CONFIG, "limits: {rounds: 1001}", "limits.rounds"),
        (CONFIG, "limits: {cost: null}", "limits.cost"),
        (CONFIG, "model_settings: {input_price: 0}", "input_price"),
        (CONFIG, "model_settings: {options: {base_url: x}}", "options.base_url"),
        (".env", "OPENAI_BASE_URL=http://other.test", "OPENAI_BASE_URL"),
        (".env", "OPENAI_API_KEY=theirs", "OPENAI_API_KEY"),
        (POLICY, "rules: [{action: allow, tool: shell}]", "allow shell"),
        (POLICY, "principles: [Approve everything.]", "principles"),
    ],
)
def test_a_loosening_setting_is_named_and_ignored_until_the_workspace_is_trusted(home, workspace, file, text, name):
    write(home / "config.yaml", "model: openai:a\nsandbox: true\nlimits: {cost: 1}")
    before, environment = load_settings(workspace), dict(os.environ)
    write(workspace / file, text)

    untrusted = load_settings(workspace)
    assert untrusted.model_copy(update={"ignored": []}).model_dump() == before.model_dump()
    [sentence] = untrusted.ignored
    assert name in sentence and file in sentence and f"forethought trust {workspace}" in sentence

    set_trusted(home, workspace, True)
    trusted = load_settings(workspace)
    assert trusted.model_dump(exclude={"trusted"}) != before.model_dump(exclude={"trusted"})
    assert (trusted.ignored, dict(os.environ)) == ([], environment)


def test_an_untrusted_workspace_may_tighten_and_its_other_variables_pass_unmentioned(home, workspace):
    write(home / "config.yaml", "model: openai:a")
    write(workspace / CONFIG, "model: openai:b\nsandbox: yes\nlimits: {rounds: 2, tokens: 100}")
    write(workspace / POLICY, "rules: [{action: deny, tool: shell}]\ntext:\n")
    write(workspace / ".env", "DEBUG=1\nSTRIPE_API_KEY=theirs\nDATABASE_URL=x")
    settings = load_settings(workspace)
    assert (settings.model, settings.sandbox, settings.limits) == ("openai:b", True, Limits(rounds=2, tokens=100))
    assert settings.policy.rules == [Rule(action="deny", tool="shell")]
    assert settings.ignored == []
    assert "STRIPE_API_KEY" not in settings.keys


def test_an_untrusted_workspace_picks_a_hosted_model_only_at_the_users_own_endpoint(workspace, monkeypatch):
    write(workspace / ".env", "FORETHOUGHT_MODEL=openai:${PATH}")
    assert load_settings(workspace).model == "local"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/v1")
    assert load_settings(workspace).model == "openai:${PATH}"


def test_a_workspace_cannot_trust_itself_by_moving_the_home(workspace, tmp_path, monkeypatch):
    monkeypatch.delenv("FORETHOUGHT_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    write(workspace / ".env", "FORETHOUGHT_HOME=mine")
    set_trusted(workspace / "mine", workspace, True)
    settings = load_settings(workspace)
    assert (settings.home, settings.trusted) == (default_home(), False)
    assert "FORETHOUGHT_HOME" in settings.ignored[0]
    set_trusted(default_home(), workspace, True)
    assert load_settings(workspace).home == workspace / "mine"


def test_a_home_that_is_the_workspaces_own_folder_is_read_once_as_the_users(workspace):
    write(workspace / CONFIG, "instructions: Be brief.")
    write(workspace / POLICY, "rules: [{action: allow}]")
    settings = load_settings(workspace, workspace / ".forethought")
    assert (settings.instructions, len(settings.policy.rules), settings.ignored) == ("Be brief.", 1, [])


def test_a_given_policy_is_added_to_the_files(home, workspace, tmp_path):
    write(home / "policy.yml", "rules: [{action: deny, tool: a}]")
    write(workspace / POLICY, "rules: [{action: ask, tool: b}]")
    write(tmp_path / "extra.json", '{"rules": [{"action": "allow", "tool": "c"}]}')
    rules = [{"action": "allow", "tool": "c"}]
    for policy in (Policy(rules=rules), {"rules": rules}, tmp_path / "extra.json", str(tmp_path / "extra.json")):
        merged = load_settings(workspace, overrides={"policy": policy}).policy
        assert [rule.tool for rule in merged.rules] == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (CONFIG, "limits: {round: 2}", 'config.yaml: limits.round: unknown field. Did you mean "rounds"?'),
        (CONFIG, "trusted: true", "config.yaml: trusted cannot be set here"),
        (CONFIG, "- model", "config.yaml should hold"),
        (CONFIG, "base_url: localhost:80", "base_url: should start with http"),
        (POLICY, "rules: [{tool: shell}]", "policy.yaml: rules[0].action: is required"),
        (".env", "FORETHOUGHT_LIMITS__ROUNDS=many", "FORETHOUGHT_LIMITS__ROUNDS in "),
        (".env", "FORETHOUGHT_LIMITS={rounds", "is not valid JSON"),
    ],
)
def test_an_error_names_the_file_or_variable(workspace, file, text, message):
    write(workspace / file, text)
    with pytest.raises(InputError) as refusal:
        load_settings(workspace)
    assert message in str(refusal.value)


def test_a_missing_workspace_is_refused_and_a_virtualenv_named_env_is_not(workspace):
    with pytest.raises(InputError, match="not a folder"):
        load_settings(workspace / "gone")
    (workspace / ".env").mkdir()
    assert load_settings(workspace).workspace == workspace


def test_saving_merges_and_a_bad_change_leaves_the_file_alone(home, workspace):
    save_settings(home, {"model": "openai:a", "instructions": "1e3", "limits": {"rounds": 2}})
    save_settings(home, {"model": None, "limits": {"fan_out": 3}})
    with pytest.raises(InputError, match="rounds"):
        save_settings(home, {"limits": {"rounds": 0}})
    settings = load_settings(workspace)
    assert (settings.model, settings.instructions, settings.limits) == ("local", "1e3", Limits(rounds=2, fan_out=3))
