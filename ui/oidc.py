"""What a team's sign-in needs from the settings, and whom it names."""

import hmac
import os
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from pydantic import HttpUrl, ValidationError

from forethought.config.extras import needing
from forethought.config.settings import Settings
from forethought.config.team import Oidc
from forethought.config.variables import read_variables
from forethought.errors import InputError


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
