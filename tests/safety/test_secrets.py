import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.config.loading import load_settings
from forethought.safety.secrets import SecretMask


@pytest.fixture
def mask(workspace, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "from-the-environment")
    monkeypatch.setenv("LONGER_TOKEN", "from-the-environment-too")
    monkeypatch.setenv("OPENAI_API_KEY", "EMPTY")
    monkeypatch.setenv("TOKENIZER", "sentencepiece")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/etc/google.json")
    (workspace / ".env").write_text("DB_PASSWORD='p@ss/word1'\nAPP_NAME=warehouse\n")
    return SecretMask(load_settings(workspace, overrides={"keys": {"ACME_API_KEY": "from-the-settings"}}))


@pytest.mark.parametrize(
    "secret",
    ["from-the-environment", "from-the-environment-too", "from-the-settings", "p@ss/word1", "p%40ss%2Fword1"],
)
def test_a_known_secret_is_masked_at_any_depth_in_a_copy(mask, secret):
    event = {"args": [{"text": f"a {secret} b", secret: 1}], "n": None}
    assert mask(event) == {"args": [{"text": "a [masked] b", "[masked]": 1}], "n": None}
    assert secret in event["args"][0]


def test_passwords_in_urls_and_token_shapes_are_masked(mask):
    assert mask("postgresql://ada:p@w@db/x redis://:pw@db") == "postgresql://ada:[masked]@db/x redis://:[masked]@db"
    assert mask('"a\\nghp_' + "a1" * 18 + '"') == '"a\\n[masked]"'


def test_ordinary_values_are_left_alone(mask):
    text = "EMPTY warehouse sentencepiece /etc/google.json http://localhost:80/a@b ssh://git@example.test:22"
    assert mask([text, 1.5, True]) == [text, 1.5, True]


def test_no_surrounding_text_lets_a_secret_through(mask):
    @given(st.text(), st.text())
    def check(before, after):
        assert "from-the-settings" not in mask(f"{before}from-the-settings{after}")

    check()
