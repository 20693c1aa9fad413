"""Whose a bearer token is."""

from functools import cached_property

import httpx
import jwt

from forethought.config.team import Oidc
from forethought.errors import InputError, StorageUnavailable
from forethought.storage.keys import Keys

# With any other, whoever knows the provider's public key could sign.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SLACK_SECONDS = 30
PROVIDER_SECONDS = 10


class Tokens:
    def __init__(self, keys: Keys, oidc: Oidc | None) -> None:
        self._keys = keys
        self._oidc = oidc

    def user_of(self, token: str) -> str | None:
        """It blocks."""
        if token.count(".") != 2 or not (self._oidc and self._oidc.audience):
            return self._keys.user_of(token)
        try:
            claims = jwt.decode(
                token,
                self._signing_keys.get_signing_key_from_jwt(token),
                _ALGORITHMS,
                options={"require": ["exp"]},
                audience=self._oidc.audience,
                issuer=self._oidc.issuer,
                leeway=CLOCK_SLACK_SECONDS,
            )
            return self._oidc.user_in(claims)
        except jwt.PyJWKClientConnectionError as error:
            raise _unreachable() from error
        except (jwt.PyJWTError, InputError):
            return None

    @cached_property
    def _signing_keys(self) -> jwt.PyJWKClient:
        assert self._oidc is not None
        address = f"{self._oidc.issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            described = httpx.get(address, timeout=PROVIDER_SECONDS).raise_for_status().json()
            return jwt.PyJWKClient(described["jwks_uri"], timeout=PROVIDER_SECONDS)
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            raise _unreachable() from error


def _unreachable() -> StorageUnavailable:
    return StorageUnavailable("The sign-in provider's keys cannot be read. Check team.oidc.issuer.")
