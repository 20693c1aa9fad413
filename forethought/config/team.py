"""The settings of a team's server, and of the brokers that get its events."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from forethought.config.services import Addressed, Variable, WebAddress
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


class Broker(Addressed):
    """For Kafka, the address is the list of bootstrap servers."""

    kind: Literal["redis_streams", "redis_pubsub", "rabbitmq", "kafka"]
    # The stream, channel, exchange or topic.
    topic: str = Field("forethought.events", pattern=r"^[\w.-]+$", max_length=200)
    # Names of event types, or globs of them.
    types: list[str] = Field(default=["*"])
    # For Kafka: librdkafka's properties. A value may be `${VARIABLE}`.
    options: dict[str, str] = Field(default={})
