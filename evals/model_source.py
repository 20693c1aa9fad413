"""Where an attempt's model comes from: the configured endpoint, or a recording."""

from collections.abc import Callable
from typing import Protocol

from langchain_core.language_models import BaseChatModel

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured, ModelUnavailable
from forethought.evals.cassette import ReplayedModel, Take
from forethought.evals.meter import Meter, is_passing
from forethought.models.endpoint import Endpoint
from forethought.models.failures import diagnose
from forethought.models.pool import ModelPool


class ModelSource(Protocol):
    async def chat(self, case_id: str, repeat: int, meter: Meter) -> BaseChatModel: ...

    def check_reached(self, meter: Meter) -> None: ...


class LiveSource:
    def __init__(self, settings: Settings, reply_tokens: int, notify: Callable[[str], None]) -> None:
        self.name = settings.model
        self._endpoint = Endpoint.named(settings.model, settings)
        self._pool = ModelPool(None, notify)
        options = {"temperature": 0, **settings.model_settings.options}
        chosen = settings.model_settings.model_copy(update={"reply_tokens": reply_tokens, "options": options})
        self._settings = settings.model_copy(update={"model_settings": chosen})

    async def chat(self, case_id: str, repeat: int, meter: Meter) -> BaseChatModel:
        chat = await self._pool.chat(self._endpoint, self._settings)
        context = (await self._pool.profile(self._endpoint, self._settings)).context_tokens
        profile = {**(chat.profile or {}), "max_input_tokens": context}
        return chat.model_copy(update={"callbacks": [meter], "profile": profile})

    def check_reached(self, meter: Meter) -> None:
        """Raises if the model could not be reached, which is no fault of the agent's."""
        if meter.errors and meter.model_calls[-1].error:
            error = meter.errors[-1]
            failure = diagnose(error, self._endpoint, self._settings)
            never_answered = all(call.error for call in meter.model_calls)
            if failure.kind == "misconfigured" and never_answered:
                raise ModelMisconfigured(failure.message)
            if is_passing(error):
                raise ModelUnavailable(f"{failure.message} Finished cases are kept: add --resume to go on.")

    def close(self) -> None:
        self._pool.close()


class ReplaySource:
    def __init__(self, takes: dict[tuple[str, int], Take]) -> None:
        self.takes = takes
        first = next(iter(self.takes.values()))
        self.name, self.agent = first.model, first.agent

    async def chat(self, case_id: str, repeat: int, meter: Meter) -> BaseChatModel:
        return ReplayedModel(replies=self.takes[case_id, repeat].replies, callbacks=[meter], disable_streaming=True)

    def check_reached(self, meter: Meter) -> None:
        """A recording has no server to lose."""

    def close(self) -> None:
        """A recording holds nothing open."""
