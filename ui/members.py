"""A team's sign-in: what it needs from the settings, whom it names, and those who have signed in."""

import hashlib
import hmac
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import HttpUrl, ValidationError

from forethought.config.settings import Settings
from forethought.config.sources import read_variables
from forethought.config.team import Oidc
from forethought.errors import InputError, needing
from forethought.ui.runner import Notify, Runner

if TYPE_CHECKING:
    from forethought.team import Team


# Streamlit's cookie, which it splits into several if it is long.
_COOKIE = "_streamlit_user"


@dataclass(frozen=True)
class SignIn:
    oidc: Oidc
    # The app's address as a browser writes it, which is the only one at which Streamlit takes its cookie.
    origin: str
    client_secret: str = field(repr=False)

    def secrets(self) -> dict[str, Any]:
        """For Streamlit. Every process of a team works out the same cookie secret."""
        purpose = f"forethought cookie {self.oidc.issuer} {self.oidc.client_id}"
        auth = {
            "client_id": self.oidc.client_id,
            "client_secret": self.client_secret,
            "server_metadata_url": f"{self.oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
            "redirect_uri": f"{self.origin}/oauth2callback",
            "cookie_secret": hmac.new(self.client_secret.encode(), purpose.encode(), "sha256").hexdigest(),
        }
        return {"auth": auth}


def take_sign_in(settings: Settings) -> SignIn | None:
    """None if the app has none. The secret is taken out of the environment, so that no tool's process inherits it."""
    oidc = settings.team.oidc
    if not (oidc and oidc.client_id):
        return None
    with needing("server", "The app's sign-in"):
        import_module("authlib")
    variable = oidc.client_secret_variable
    if not (secret := read_variables(settings).get(variable)):
        raise InputError(f"The app's sign-in needs its client secret. Set {variable}, or put it in the home's .env.")
    os.environ.pop(variable, None)
    return SignIn(oidc, _origin(settings.app_url), secret)


def _origin(app_url: str) -> str:
    try:
        url = HttpUrl(app_url)
    except ValidationError:
        url = None
    if url is None or url.path != "/" or url.query or url.fragment or url.username:
        raise InputError("With a sign-in, app_url is an address with no path, such as https://agent.example.com.")
    return str(url).removesuffix("/")


class Members:
    def __init__(self, team: "Team", sign_in: SignIn, say: Notify) -> None:
        self.sign_in = sign_in
        self._team = team
        self._say = say
        self._runners: dict[str, Runner] = {}
        self._tickets: set[str] = set()
        self._joining = threading.Lock()

    def admit(self, user: str, cookies: Mapping[str, str]) -> Runner:
        """For a user whose cookies Streamlit has checked. All their tabs share the runner."""
        with self._joining:
            if user not in self._runners:
                self._runners[user] = Runner(lambda notify: self._team.agent_for(user, notify=notify), self._say)
            self._tickets.add(_ticket(cookies))
            return self._runners[user]

    def has_admitted(self, cookies: Mapping[str, str]) -> bool:
        return _COOKIE in cookies and _ticket(cookies) in self._tickets

    def close(self) -> None:
        with self._joining:
            for runner in self._runners.values():
                runner.close()


def _ticket(cookies: Mapping[str, str]) -> str:
    signed = sorted(item for item in cookies.items() if item[0].startswith(_COOKIE))
    return hashlib.sha256(repr(signed).encode()).hexdigest()
