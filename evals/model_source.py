"""Where an attempt's model comes from: the configured endpoint, or a recording."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured, ModelUnavailable
from forethought.evals.cassette import ReplayedModel, read_cassette
from forethought.evals.meter import Meter, is_passing
from forethought.models.endpoint import Endpoint
from forethought.models.failures import diagnose
from forethought.models.pool import ModelPool


class LiveSource:
    def __init__(self, settings: Settings, reply_tokens: int, notify: Callable[[str], None]) -> None:
        self.name = settings.model
        self._endpoint = Endpoint.named(settings.model, settings)
        self._pool = ModelPool(None, notify)
        self._server_seconds: float | None = None
        options = {"temperature": 0, **settings.model_settings.options, "disable_streaming": True}
        if self._endpoint.base_url:
            from openai import DefaultAsyncHttpxClient

            options["http_async_client"] = DefaultAsyncHttpxClient(event_hooks={"response": [self._read_timings]})
        chosen = settings.model_settings.model_copy(update={"reply_tokens": reply_tokens, "options": options})
        self._settings = settings.model_copy(update={"model_settings": chosen})

    async def chat(self, case_id: str, repeat: int, meter: Meter) -> BaseChatModel:
        self._server_seconds = None
        chat = await self._pool.chat(self._endpoint, self._settings)
        context = (await self._pool.profile(self._endpoint, self._settings)).context_tokens
        profile = {**(chat.profile or {}), "max_input_tokens": context}
        return chat.model_copy(update={"callbacks": [meter], "profile": profile})

    def finish(self, meter: Meter) -> float | None:
        """The server's own seconds. Raises if the model could not be reached, which is no fault of the agent's."""
        if meter.errors and meter.model_calls[-1].error:
            error = meter.errors[-1]
            failure = diagnose(error, self._endpoint, self._settings)
            never_answered = all(call.error for call in meter.model_calls)
            if failure.kind == "misconfigured" and never_answered:
                raise ModelMisconfigured(failure.message)
            if is_passing(error):
                raise ModelUnavailable(f"{failure.message} Finished cases are kept: add --resume to go on.")
        return self._server_seconds

    def close(self) -> None:
        self._pool.close()

    async def _read_timings(self, response: Any) -> None:
        """llama.cpp says how long it read and wrote."""
        if response.is_success and b'"timings"' in await response.aread():
            timings = response.json().get("timings") or {}
            milliseconds = timings.get("prompt_ms", 0) + timings.get("predicted_ms", 0)
            self._server_seconds = (self._server_seconds or 0) + milliseconds / 1000


class ReplaySource:
    def __init__(self, path: Path) -> None:
        self.takes = read_cassette(path)
        first = next(iter(self.takes.values()))
        self.name, self.agent = first.model, first.agent

    async def chat(self, case_id: str, repeat: int, meter: Meter) -> BaseChatModel:
        return ReplayedModel(replies=self.takes[case_id, repeat].replies, callbacks=[meter], disable_streaming=True)

    def finish(self, meter: Meter) -> None:
        """A recording has no server to time."""

    def close(self) -> None:
        """A recording holds nothing open."""


ModelSource = LiveSource | ReplaySource
