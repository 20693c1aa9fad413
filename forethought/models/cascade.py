"""A run's way to its models: retries, then the next model, with every attempt counted and traced."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured, ModelUnavailable, UnreadableReply
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.models.caller import Caller, CallFailed, WrongForm
from forethought.models.endpoint import Endpoint
from forethought.models.formats import formats_of, read_reply, read_unfinished, request_for, with_note
from forethought.models.pool import ModelPool
from forethought.models.reply import Odds, Request
from forethought.prompts import Prompt

T = TypeVar("T")
# Sees a structured reply as it arrives. If it returns an object, the reply ends there and that object stands for it.
Watch = Callable[[dict[str, Any]], dict[str, Any] | None]
# The prompts whose replies bear on the confidence in an answer.
_WEIGHED = ("plan", "replan", "decide", "answer", "judge")


class Models:
    def __init__(
        self,
        pool: ModelPool,
        settings: Settings,
        journal: Journal,
        budget: Budget,
        screen: Callable[[str], str] = lambda text: text,
    ) -> None:
        self._pool = pool
        self._settings = settings
        self._screen = screen
        self._caller = Caller(pool, settings, journal, budget)
        self._failed: set[Endpoint] = set()
        # Of the latest reply to each of those prompts, until it is taken.
        self.odds: dict[str, Odds] = {}

    async def prompt_tokens(self) -> int:
        """How many tokens a prompt may have, whichever model of the cascade gets it."""
        endpoints = self._pool.cascade(self._settings)
        profiles = await asyncio.gather(*(self._pool.profile(endpoint, self._settings) for endpoint in endpoints))
        return min(profile.context_tokens - profile.reply_tokens for profile in profiles)

    async def sees_images(self) -> bool:
        return await self._pool.sees_images(self._pool.cascade(self._settings)[0], self._settings)

    async def write(
        self, prompt: Prompt, on_text: Callable[[str], None] | None = None, parent: str | None = None
    ) -> str:
        """A reply in plain text. `on_text` gets the whole text so far, and starts over after a retry."""
        screened = self._screened(prompt)
        return await self._first_answer(prompt, lambda endpoint: self._write(endpoint, screened, on_text, parent))

    async def fill(
        self, prompt: Prompt, schema: dict[str, Any], parent: str | None = None, watch: Watch | None = None
    ) -> dict[str, Any]:
        """An object with the schema's required keys. What lies below them is for the caller to check."""
        screened = self._screened(prompt)
        return await self._first_answer(prompt, lambda endpoint: self._fill(endpoint, screened, schema, parent, watch))

    def _screened(self, prompt: Prompt) -> Prompt:
        return replace(prompt, messages=[(role, self._screen(text)) for role, text in prompt.messages])

    async def _first_answer(self, prompt: Prompt, ask: Callable[[Endpoint], Awaitable[T]]) -> T:
        outages = []
        # A model that failed goes last for the rest of the run, so that its retries are not sat through again.
        for endpoint in sorted(self._pool.cascade(self._settings), key=self._failed.__contains__):
            try:
                return await self._with_or_without_odds(endpoint, prompt, ask)
            except CallFailed as failed:
                if failed.rejected:
                    advice = "Check FORETHOUGHT_MODEL, model_settings.format and model_settings.options."
                    raise ModelMisconfigured(f"{failed} {advice}") from failed
                self._failed.add(endpoint)
                outages.append(str(failed))
        raise ModelUnavailable(" ".join(dict.fromkeys(outages)))

    async def _with_or_without_odds(
        self, endpoint: Endpoint, prompt: Prompt, ask: Callable[[Endpoint], Awaitable[T]]
    ) -> T:
        """A server may reject every way of asking because of log-probabilities, and not say so."""
        asks_for_odds = self._asks_for_odds(endpoint, prompt)
        try:
            return await ask(endpoint)
        except CallFailed as failed:
            if not (failed.rejected and asks_for_odds):
                raise
        unsupported = self._pool.unsupported(endpoint)
        unsupported.add("logprobs")
        try:
            return await ask(endpoint)
        except CallFailed:
            unsupported.discard("logprobs")
            raise

    def _asks_for_odds(self, endpoint: Endpoint, prompt: Prompt) -> bool:
        is_wanted = self._settings.confidence.logprobs and prompt.name in _WEIGHED
        return is_wanted and endpoint.may_give_logprobs and "logprobs" not in self._pool.unsupported(endpoint)

    async def _call(self, endpoint: Endpoint, request: Request, read: Callable[[str], T], parent: str | None) -> T:
        if self._asks_for_odds(endpoint, request.prompt) and not request.tool:
            with_odds = replace(request, on_odds=partial(self.odds.__setitem__, request.prompt.name))
            try:
                return await self._caller.call(endpoint, with_odds, read, parent)
            except CallFailed as failed:
                if not (failed.rejected and "logprobs" in str(failed).lower()):
                    raise
            self._pool.unsupported(endpoint).add("logprobs")
        return await self._caller.call(endpoint, request, read, parent)

    async def _write(
        self, endpoint: Endpoint, prompt: Prompt, on_text: Callable[[str], None] | None, parent: str | None
    ) -> str:
        unsupported = self._pool.unsupported(endpoint)
        if on_text and "stream" not in unsupported:
            try:
                return await self._call(endpoint, Request("text", prompt, on_text=on_text), _some_text, parent)
            except CallFailed as failed:
                if not failed.rejected:
                    raise
        text = await self._call(endpoint, Request("text", prompt), _some_text, parent)
        if on_text:
            unsupported.add("stream")
            on_text(text)
        return text

    async def _fill(
        self, endpoint: Endpoint, prompt: Prompt, schema: dict[str, Any], parent: str | None, watch: Watch | None
    ) -> dict[str, Any]:
        requests = await self._requests(endpoint, prompt, schema)
        passed_over: set[str] = set()
        asked_again = False
        ended_early: dict[str, Any] | None = None

        def peek(text: str) -> bool:
            nonlocal ended_early
            ended_early = watch(read_unfinished(text, schema, endpoint.dialect)) if watch else None
            return ended_early is not None

        if watch and self._streams(endpoint, requests[0]):
            requests.insert(0, replace(requests[0], on_text=peek))

        def read(text: str) -> dict[str, Any]:
            # Only a reply shows that the earlier formats were at fault, and not something else in the request.
            self._pool.unsupported(endpoint).update(passed_over)
            # A whole reply is cut where a streamed one would have ended.
            if not request.on_text:
                peek(text)
            return ended_early or read_reply(text, request.format, schema, endpoint.dialect)

        while True:
            request = requests[0]
            try:
                return await self._call(endpoint, request, read, parent)
            except CallFailed as failed:
                if not failed.rejected or len(requests) == 1:
                    raise
                passed_over.add("schema stream" if requests.pop(0).on_text else request.format)
            except WrongForm as wrong:
                if others := [later for later in requests if later.format != request.format]:
                    self._pool.unsupported(endpoint).add(request.format)
                    requests = others
                if asked_again:
                    raise
                asked_again = True
                note = f"Your last reply could not be read: {wrong.problem}. Reply only in the required form."
                requests = [replace(later, prompt=with_note(later.prompt, note)) for later in requests]

    def _streams(self, endpoint: Endpoint, request: Request) -> bool:
        speaks_openai = endpoint.dialect in ("plain", "openai") and request.format == "json_schema"
        return speaks_openai and not {"stream", "schema stream"} & self._pool.unsupported(endpoint)

    async def _requests(self, endpoint: Endpoint, prompt: Prompt, schema: dict[str, Any]) -> list[Request]:
        """The ways left to ask this endpoint, best first."""
        pinned = self._settings.model_settings.format
        formats: list[str] = [pinned]
        if pinned == "auto":
            chat = await self._pool.chat(endpoint, self._settings)
            formats = [name for name in formats_of(chat, endpoint) if name not in self._pool.unsupported(endpoint)]
        requests = [request for name in formats if (request := request_for(name, prompt, schema, endpoint.dialect))]
        if not requests:
            raise ModelMisconfigured(
                f"The reply's schema is past what {endpoint.name} takes as {pinned}. Set model_settings.format to auto."
            )
        return requests


def _some_text(text: str) -> str:
    if not text:
        raise UnreadableReply("it is empty")
    return text
