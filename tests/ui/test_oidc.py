"""The set-up of a team's sign-in."""

import os
import sys

import pytest

from forethought import InputError
from forethought.config.loading import load_settings
from forethought.ui.app import find_pages
from forethought.ui.members import take_sign_in


@pytest.fixture
def sign_in(workspace, monkeypatch):
    def read(app_url="https://agent.example.com", secret="a long secret", **oidc):
        monkeypatch.setenv("OIDC_CLIENT_SECRET", secret)
        team = {"oidc": {"issuer": "https://id.example.com/", "client_id": "app"} | oidc}
        return take_sign_in(load_settings(workspace, None, {"team": team, "app_url": app_url}))

    return read


def test_an_issuer_for_the_api_alone_gives_the_app_no_sign_in(sign_in):
    assert sign_in(client_id=None) is None


def test_cookies_outlast_a_restart_but_not_a_new_client_secret(sign_in):
    first, again, other = (sign_in(secret=secret).secrets()["auth"]["cookie_secret"] for secret in "aab")
    assert first == again != other
    assert "OIDC_CLIENT_SECRET" not in os.environ


def test_the_redirect_address_is_written_as_a_browser_would(sign_in):
    auth = sign_in("https://Agent.example.com:443/").secrets()["auth"]
    assert auth["redirect_uri"] == "https://agent.example.com/oauth2callback"


@pytest.mark.parametrize(
    ("given", "said"),
    [({"secret": ""}, "Set OIDC_CLIENT_SECRET"), ({"app_url": "https://example.com/agent"}, "no path")],
)
def test_a_set_up_that_cannot_work_is_refused(sign_in, given, said):
    with pytest.raises(InputError, match=said):
        sign_in(**given)


def test_without_the_extra_the_command_that_installs_it_is_given(sign_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "authlib", None)
    with pytest.raises(InputError, match=r"pip install 'forethought\[server\]'"):
        sign_in()


def test_the_user_is_the_claim_and_only_an_address_needs_verifying(sign_in):
    claims = {"sub": "42", "email": "ann@example.com", "email_verified": "false"}
    assert sign_in().oidc.user_in(claims) == "42"
    with pytest.raises(InputError, match="not verified"):
        sign_in(user_claim="email").oidc.user_in(claims)
    with pytest.raises(InputError, match='no "nickname"'):
        sign_in(user_claim="nickname").oidc.user_in(claims)


def test_members_lack_the_pages_that_change_what_is_shared():
    assert find_pages().keys() - find_pages(for_members=True).keys() == {"settings", "tools", "evals"}
