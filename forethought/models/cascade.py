"""A run's way to its models: retries, then the next model, with every attempt counted and traced."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

from forethought.config.settings import Settings
from forethought.errors import ContextOverflow, ModelMisconfigured, ModelUnavailable, UnreadableReply
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.models.endpoint import Endpoint
from forethought.models.pool import ModelPool
from forethought.models.profile import Help
from forethought.models.prompt import Prompt, render
from forethought.models.reply import Reply
from forethought.models.request import Request, TokenProbabilities
from forethought.models.retries import CallFailed, CutOff, RetryingCaller, WrongForm
from forethought.models.structured_output import can_be_forced, formats_of, read_reply, request_for, with_note
from forethought.models.tool_calling import answer_so_far, calling_formats, read_message, request_in, without_original
from forethought.state.placeholders import PLACEHOLDER
from forethought.state.transcript import Message

T = TypeVar("T")
OnText = Callable[[str], None] | None
# The prompts whose replies bear on the confidence in an answer.
_WEIGHED = ("plan", "judge")
# A server may take a format for offering tools and not for a fixed reply, or the other way round.
_CALLING = "calling by "
_REASONING = "reasoning of "
# How much of a prompt that was too long the next may have.
AFTER_OVERFLOW = 0.75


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
        # A transcript is sent again and again.
        self._screen = lru_cache(maxsize=4096)(screen)
        self._caller = RetryingCaller(pool, settings, journal, budget)
        self._sibling = partial(Models, journal=journal, budget=budget, screen=screen)
        self._failed: set[Endpoint] = set()
        # Set once a prompt has been refused as too long, since our count of tokens can be low.
        self._most_tokens = sys.maxsize
        # Of the latest reply to each of those prompts, until it is taken.
        self.probabilities: dict[str, TokenProbabilities] = {}

    @cached_property
    def for_thinking(self) -> "Models":
        return self._sibling(*self._pool.for_thinking(self._settings)) if self._settings.think_model else self

    async def prompt_tokens(self) -> int:
        """How many tokens a prompt may have, whichever model of the cascade gets it."""
        endpoints = self._pool.cascade(self._settings)
        profiles = await asyncio.gather(*(self._pool.profile(endpoint, self._settings) for endpoint in endpoints))
        return min(self._most_tokens, *(profile.context_tokens - profile.reply_tokens for profile in profiles))

    async def help(self) -> Help:
        """That of the first model."""
        return (await self._pool.profile(self._pool.cascade(self._settings)[0], self._settings)).help

    async def sees_images(self) -> bool:
        return await self._pool.sees_images(self._pool.cascade(self._settings)[0], self._settings)

    async def write(self, prompt: Prompt, parent: str | None = None) -> str:
        """A reply in plain text."""
        request = Request("text", self._screened(prompt))
        return await self._first_answer(prompt, lambda endpoint: self._call(endpoint, request, _some_text, parent))

    async def fill(self, prompt: Prompt, schema: dict[str, Any], parent: str | None = None) -> dict[str, Any]:
        """An object with the schema's required keys. What lies below them is for the caller to check."""
        screened = self._screened(prompt)
        return await self._first_answer(prompt, lambda endpoint: self._fill(endpoint, screened, schema, parent))

    async def converse(self, prompt: Prompt, on_text: OnText = None) -> Message:
        """The model's next message: an answer, or calls of the prompt's tools.

        `on_text` gets the whole answer so far, and starts over after a retry.
        """
        screened = self._screened(prompt)
        return await self._first_answer(prompt, lambda endpoint: self._converse(endpoint, screened, on_text))

    def _screened(self, prompt: Prompt) -> Prompt:
        def screened(message: Message) -> Message:
            calls = [call.with_texts(self._screen) for call in message.calls]
            text, original = self._screen(message.text), message.original
            if isinstance(original, str):
                original = self._screen(original)
            elif (text, calls) != (message.text, message.calls):
                original = None
            return message.model_copy(update={"text": text, "calls": calls, "original": original})

        tools = tuple(replace(tool, description=self._screen(tool.description)) for tool in prompt.tools)
        first, *rest = messages = list(map(screened, prompt.messages))
        if first.role == "system" and any(PLACEHOLDER.search(message.text) for message in messages):
            first.text += f"\n\n{render('models/placeholders').messages[0].text}"
        return replace(prompt, messages=[first, *rest], tools=tools)

    async def _first_answer(self, prompt: Prompt, ask: Callable[[Endpoint], Awaitable[T]]) -> T:
        outages = []
        # A model that failed goes last for the rest of the run, so that its retries are not sat through again.
        for endpoint in sorted(self._pool.cascade(self._settings), key=self._failed.__contains__):
            try:
                return await self._with_or_without_odds(endpoint, prompt, ask)
            except ContextOverflow:
                self._most_tokens = min(self._most_tokens, int(prompt.tokens * AFTER_OVERFLOW))
                raise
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

    async def _call(self, endpoint: Endpoint, request: Request, read: Callable[[Reply], T], parent: str | None) -> T:
        if self._asks_for_odds(endpoint, request.prompt) and request.format != "tools":
            asking = replace(request, on_probabilities=partial(self.probabilities.__setitem__, request.prompt.name))
            try:
                return await self._caller.call(endpoint, asking, read, parent)
            except CallFailed as failed:
                if not (failed.rejected and "logprobs" in str(failed).lower()):
                    raise
            self._pool.unsupported(endpoint).add("logprobs")
        return await self._caller.call(endpoint, request, read, parent)

    async def _fill(
        self, endpoint: Endpoint, prompt: Prompt, schema: dict[str, Any], parent: str | None
    ) -> dict[str, Any]:
        chat = await self._pool.chat(endpoint, self._settings)
        build = partial(request_for, prompt=prompt, schema=schema, dialect=endpoint.dialect)
        ways = self._ways(
            endpoint, formats_of(chat, endpoint), "", partial(build, forced=can_be_forced(chat, endpoint))
        )

        def read(reply: Reply, format: str) -> dict[str, Any]:
            return read_reply(reply.text, format, schema, endpoint.dialect)

        return await self._ask(endpoint, ways, "", read, parent)

    async def _converse(self, endpoint: Endpoint, prompt: Prompt, on_text: OnText) -> Message:
        """Reasoning is signed for the prompt that led to it, so it is refused once the view of that has changed."""
        unsupported = self._pool.unsupported(endpoint)
        messages = [without_original(one) if _REASONING + one.id in unsupported else one for one in prompt.messages]
        try:
            return await self._next_message(endpoint, replace(prompt, messages=messages), on_text)
        except CallFailed as failed:
            signed = {_REASONING + one.id for one in messages if isinstance(one.original, dict)}
            if failed.failure.kind != "stale" or not signed:
                raise
        unsupported.update(signed)
        return await self._converse(endpoint, prompt, on_text)

    async def _next_message(self, endpoint: Endpoint, prompt: Prompt, on_text: OnText) -> Message:
        help = (await self._pool.profile(endpoint, self._settings)).help
        formats = calling_formats(await self._pool.chat(endpoint, self._settings), endpoint, help)
        ways = self._ways(endpoint, formats, _CALLING, lambda name: request_in(name, prompt, endpoint, help))
        shown = ""

        def show(text: str) -> None:
            nonlocal shown
            if on_text and text and text != shown:
                on_text(shown := text)

        def with_streams() -> Iterator[Request]:
            for way in ways:
                if on_text and f"stream {way.format}" not in self._pool.unsupported(endpoint):
                    yield replace(way, on_text=partial(lambda name, text: show(answer_so_far(text, name)), way.format))
                yield way

        def read(reply: Reply, format: str) -> Message:
            message = read_message(reply, format, prompt, help, endpoint.dialect)
            return message.model_copy(update={"model": endpoint.name, "format": format})

        message = await self._ask(endpoint, with_streams(), _CALLING, read, None)
        show(message.text if message.is_answer else "")
        return message

    def _ways(
        self, endpoint: Endpoint, formats: list[str], use: str, build: Callable[[str], Request | None]
    ) -> Iterator[Request]:
        """The ways left to ask this endpoint, best first. Each is built only when its turn comes."""
        pinned, unsupported = self._settings.model_settings.format, self._pool.unsupported(endpoint)
        left = [name for name in formats if use + name not in unsupported] if pinned == "auto" else [pinned]
        return filter(None, map(build, left))

    async def _ask(
        self, endpoint: Endpoint, ways: Iterator[Request], use: str, read: Callable[[Reply, str], T], parent: str | None
    ) -> T:
        """Goes on to the next way when one is rejected, and asks once more when a reply cannot be read."""
        if (first := next(ways, None)) is None:
            pinned = self._settings.model_settings.format
            raise ModelMisconfigured(
                f"The reply's schema is past what {endpoint.name} takes as {pinned}. Set model_settings.format to auto."
            )
        unsupported, passed_over, request, note = self._pool.unsupported(endpoint), set[str](), first, ""

        def read_and_learn(reply: Reply) -> T:
            # Only a reply shows that the earlier ways were at fault, and not something else in the request.
            unsupported.update(passed_over)
            return read(reply, request.format)

        while True:
            try:
                noted = replace(request, prompt=with_note(request.prompt, note)) if note else request
                return await self._call(endpoint, noted, read_and_learn, parent)
            except CallFailed as failed:
                if not failed.rejected or (other := next(ways, None)) is None:
                    raise
                passed_over.add(f"stream {request.format}" if request.on_text else use + request.format)
                request = other
            except CutOff:
                if note:
                    raise
                note = "Your last reply was cut off at its limit of length. Think less, and write less in one reply."
            except WrongForm as wrong:
                # A form that was not kept was not enforced. With tools on offer, though, prose is a reply too.
                if not use and (other := next(ways, None)):
                    unsupported.add(request.format)
                    request = other
                if note:
                    raise
                note = f"Your last reply could not be read: {wrong.problem}. Reply only in the required form."


def _some_text(reply: Reply) -> str:
    if not reply.text:
        raise UnreadableReply("it is empty")
    return reply.text
