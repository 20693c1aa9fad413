"""The settings of a team's server, and of the brokers that get its events."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from forethought.config.services import Variable, WebAddress
from forethought.errors import InputError


class Oidc(BaseModel):
    model_config = ConfigDict(extra="forbid")

    issuer: WebAddress
    # That of the API's tokens. Left out, the API takes only keys.
    audience: str | None = None
    # The claim whose value is the user's name.
    user_claim: str = "sub"
    # For the app's sign-in.
    client_id: str | None = None
    client_secret_variable: Variable = "OIDC_CLIENT_SECRET"

    def user_in(self, claims: Mapping[str, Any]) -> str:
        claim = self.user_claim
        if not isinstance(user := claims.get(claim), str):
            raise InputError(f'Your sign-in has no "{claim}". Ask whoever runs the server about team.oidc.user_claim.')
        # Some providers write it as text.
        if claim == "email" and str(claims.get("email_verified")).lower() == "false":
            raise InputError(f"The address {user} is not verified. Verify it with your provider, and sign in again.")
        return user


class TeamSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # It holds a folder for each member. Left out, it is `workspaces` in the home.
    workspaces: Path | None = None
    oidc: Oidc | None = None
    request_bytes: PositiveInt = 1_000_000
    # Each of these is for one member.
    requests_per_minute: PositiveInt = 600
    streams: PositiveInt = 20
    running: PositiveInt = 20
    schedules: PositiveInt = 20
    tokens_per_day: PositiveInt | None = None


class Broker(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["redis_streams", "redis_pubsub", "rabbitmq", "kafka"]
    # One that holds a password belongs in a variable. For Kafka it is the list of bootstrap servers.
    url: str | None = None
    url_variable: Variable | None = None
    # The stream, channel, exchange or topic.
    topic: str = Field("forethought.events", pattern=r"^[\w.-]{1,200}$")
    # Names of event types, or globs of them.
    types: list[str] = ["*"]
    # For Kafka: librdkafka's properties. A value may be `${VARIABLE}`.
    options: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_variable):
            raise ValueError("needs either a url or a url_variable")
        return self
