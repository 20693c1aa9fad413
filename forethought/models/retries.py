"""Sends one request to one endpoint, again if the failure may pass."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar

from forethought.config.settings import Settings
from forethought.errors import ContextOverflow, ForethoughtError, ModelMisconfigured, UnreadableReply
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.models.endpoint import Endpoint
from forethought.models.failures import Failure, diagnose
from forethought.models.pool import ModelPool
from forethought.models.profile import Profile, Tokens
from forethought.models.prompt import Prompt
from forethought.models.reply import ListenerFailed, Reply, send
from forethought.models.request import Request
from forethought.state.limits import Usage

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


T = TypeVar("T")

TRACED_CHARACTERS = 4000


class CallFailed(Exception):
    """This endpoint gave no reply. Another format or another model still may."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.rejected = failure.kind == "rejected"


class WrongForm(UnreadableReply):
    """The reply is whole, so asking again in another way may help."""

    def __init__(self, model: str, problem: str) -> None:
        super().__init__(f"The reply of {model} could not be read: {problem}. Try again, or use a stronger model.")
        self.problem = problem


class CutOff(UnreadableReply):
    """A shorter reply may fit."""


class RetryingCaller:
    def __init__(self, pool: ModelPool, settings: Settings, journal: Journal, budget: Budget) -> None:
        self._pool = pool
        self._settings = settings
        self._journal = journal
        self._budget = budget
        self._last_system = ""

    async def call(self, endpoint: Endpoint, request: Request, read: Callable[[Reply], T], parent: str | None) -> T:
        profile = await self._pool.profile(endpoint, self._settings)
        if self._budget.limits.cost is not None and profile.cost(Tokens()) is None:
            raise ModelMisconfigured(
                f"The cost limit cannot be kept, because the price of {endpoint.name} is unknown. "
                "Set model_settings.input_price and model_settings.output_price, in dollars a million tokens."
            )
        if request.prompt.image_names and not await self._pool.sees_images(endpoint, self._settings):
            raise CallFailed(Failure("lasting", f"{endpoint.name} takes no images."))
        # To write the cache costs more than to read the prompt once, and only a transcript is sent again.
        request = replace(request, cache_points=profile.cache_points if request.prompt.head else None)
        retries_made = 0
        while True:
            try:
                return await self._attempt(endpoint, profile, request, read, parent)
            except CallFailed as failed:
                wait = failed.failure.wait(retries_made, self._settings.model_settings.retries)
                if wait is None:
                    raise
            retries_made += 1
            await asyncio.sleep(wait)

    async def _attempt(
        self, endpoint: Endpoint, profile: Profile, request: Request, read: Callable[[Reply], T], parent: str | None
    ) -> T:
        # Before the clock starts: this may have to prepare the local model.
        chat = await self._pool.chat(endpoint, self._settings)
        self._budget.check_time()
        self._budget.start_model_call()
        prompt, reply = request.prompt, Reply()
        with self._journal.span(
            "model.call",
            parent=parent,
            purpose=prompt.name,
            version=prompt.version,
            model=endpoint.name,
            format=request.format,
            profile=profile.help.name,
            **self._traced(prompt),
            error=None,
        ) as event:
            if prompt.image_names:
                event.data["images"] = prompt.image_names
            try:
                await self._send(endpoint, chat, request, reply)
                value = _read_whole(reply, read, endpoint, profile)
                if request.on_probabilities:
                    request.on_probabilities(reply.probabilities)
                return value
            except BaseException as error:
                event.data["error"] = str(error) or type(error).__name__
                raise
            finally:
                tokens = reply.tokens_used(prompt)
                counts = {"input_tokens": tokens.input, "output_tokens": tokens.output, "cost": profile.cost(tokens)}
                cached = {"cache_read_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
                self._budget.charge(Usage.model_validate(counts | cached))
                event.data.update(counts | (cached if any(cached.values()) else {}), reply=reply.whole)
                if tokens.input and not reply.tokens:
                    event.data["estimated"] = True

    def _traced(self, prompt: Prompt) -> dict[str, Any]:
        """Of a transcript, only what is new since the last reply. `head` leads to the rest."""
        if not prompt.head:
            return {"prompt": [{"role": one.role, "text": one.text} for one in prompt.messages]}
        system, *said = prompt.messages
        new = [*takewhile(lambda one: one.role != "assistant", reversed(said))][::-1]
        shown = [system, *new] if system.text != self._last_system else new
        self._last_system = system.text
        texts = [{"role": one.role, "text": one.text} for one in shown]
        for text in (text for text in texts if text["role"] != "system" and len(text["text"]) > TRACED_CHARACTERS):
            # Half a secret is not recognised, so masking comes first.
            start = self._journal.mask(text["text"][: 2 * TRACED_CHARACTERS])[:TRACED_CHARACTERS]
            text["text"] = f"{start} ... ({len(text['text'])} characters in all)"
        tools = [tool.name for tool in prompt.tools]
        return {"prompt": texts, "head": prompt.head, "earlier": len(said) - len(new), "tools": tools}

    async def _send(self, endpoint: Endpoint, chat: "BaseChatModel", request: Request, reply: Reply) -> None:
        try:
            with self._budget.working():
                async with asyncio.timeout(self._settings.model_settings.timeout):
                    await send(chat, request, reply)
        except ListenerFailed as carrier:
            raise carrier.error from None
        except ForethoughtError:
            raise
        except Exception as error:
            failure = diagnose(error, endpoint, self._settings)
            if failure.kind == "overflow":
                raise ContextOverflow(failure.message) from error
            if failure.kind == "misconfigured":
                raise ModelMisconfigured(failure.message) from error
            raise CallFailed(failure) from error


def _read_whole(reply: Reply, read: Callable[[Reply], T], endpoint: Endpoint, profile: Profile) -> T:
    if reply.cut_off:
        raise CutOff(
            f"The reply of {endpoint.name} was cut off. Ask for less, or raise model_settings.reply_tokens "
            f"(now {profile.reply_tokens})."
        )
    if reply.refused:
        raise UnreadableReply(f"{endpoint.name} declined to reply. Reword the request, or use another model.")
    if reply.malformed:
        raise WrongForm(endpoint.name, "its provider found it malformed")
    try:
        return read(reply)
    except UnreadableReply as problem:
        raise WrongForm(endpoint.name, str(problem)) from None
