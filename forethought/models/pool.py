"""The chat models of a process, built when first needed."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

from pydantic import SecretStr

from forethought.config.settings import ModelSettings, Settings
from forethought.config.sources import read_variables
from forethought.models.clients import build_chat
from forethought.models.endpoint import Endpoint
from forethought.models.profile import Profile, find_profile

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from forethought.models.local.folder import ServerFolder
    from forethought.models.local.server import LocalServer

_Key = tuple[object, ...]


class ModelPool:
    def __init__(self, given: "BaseChatModel | None" = None, notify: Callable[[str], None] | None = None) -> None:
        self._given = given
        self.notify = notify or (lambda sentence: None)
        self._profiles: dict[_Key, Profile] = {}
        # A client's connections belong to the event loop that opened them.
        self._chats: dict[tuple[asyncio.AbstractEventLoop, _Key], BaseChatModel] = {}
        self._unsupported: dict[Endpoint, set[str]] = {}
        # While one is open, this pool counts as a user of that server.
        self._joined: dict[ServerFolder, BinaryIO] = {}
        self._starting = threading.Lock()
        # For models that are named, where this pool's first is given.
        self._named: ModelPool | None = None

    @property
    def has_given_model(self) -> bool:
        return self._given is not None

    def cascade(self, settings: Settings) -> list[Endpoint]:
        first = Endpoint.named(settings.model, settings) if self._given is None else Endpoint.of(self._given)
        return list(dict.fromkeys([first, *(Endpoint.named(name, settings) for name in settings.fallback_models)]))

    def takes_notes(self, settings: Settings) -> bool:
        """A scripted model does so only if it has replies for that, or a test's replies would go astray."""
        return bool(settings.memory.model or getattr(self._given, "note_taker", True))

    def for_notes(self, settings: Settings) -> tuple["ModelPool", Settings]:
        """The pool and settings whose first model is the one that takes notes."""
        if name := settings.memory.model:
            return self._of_named_models(), settings.model_copy(update={"model": name})
        scripted = getattr(self._given, "note_taker", None)
        return ModelPool(scripted) if scripted else self, settings

    def for_thinking(self, settings: Settings) -> tuple["ModelPool", Settings]:
        """The pool and settings whose first model is the `think_model`. The run's limits and prices are not its own."""
        own = settings.model_settings.model_dump(include={"retries", "timeout", "keep_warm_seconds"})
        changes = {"model": settings.think_model, "model_settings": ModelSettings(**own)}
        return self._of_named_models(), settings.model_copy(update=changes)

    def for_captions(self, settings: Settings) -> tuple["ModelPool", Settings]:
        """The pool and settings whose only model is the one that describes images. It blocks."""
        chosen = settings.attachments
        own: dict[str, object] = {"model": chosen.caption_model, "fallback_models": []}
        own["model_settings"] = ModelSettings(vision=True, keep_warm_seconds=settings.model_settings.keep_warm_seconds)
        if chosen.caption_url:
            # The key of the run's own provider is not for this server.
            key = read_variables(settings).get(chosen.caption_key_variable or "")
            own |= {"base_url": chosen.caption_url, "keys": {"OPENAI_API_KEY": SecretStr(key)} if key else {}}
        return self._of_named_models(), settings.model_copy(update=own)

    async def sees_images(self, endpoint: Endpoint, settings: Settings) -> bool:
        if settings.model_settings.vision is not None or endpoint.provider == "local":
            return bool(settings.model_settings.vision)
        return bool((await self.profile(endpoint, settings)).declared.get("image_inputs"))

    def unsupported(self, endpoint: Endpoint) -> set[str]:
        """The formats and the replies' reasoning that this endpoint has rejected or ignored. The caller adds to it."""
        return self._unsupported.setdefault(endpoint, set())

    async def profile(self, endpoint: Endpoint, settings: Settings) -> Profile:
        """Starts no server and needs no key, so a fallback model costs nothing until its turn."""
        key = _key(endpoint, settings)
        if key not in self._profiles:
            declared = getattr(self._given, "profile", None) if endpoint.given else None
            self._profiles[key] = await asyncio.to_thread(find_profile, endpoint, settings, dict(declared or {}))
        return self._profiles[key]

    async def chat(self, endpoint: Endpoint, settings: Settings) -> "BaseChatModel":
        if endpoint.given and self._given is not None:
            return self._given
        profile = await self.profile(endpoint, settings)
        server = await self._server(endpoint.model, profile, settings) if endpoint.provider == "local" else None
        key = asyncio.get_running_loop(), (*_key(endpoint, settings), server)
        chat = self._chats.get(key)
        if chat is None:
            chat = await asyncio.to_thread(build_chat, endpoint, profile, settings, server)
            live = {other: kept for other, kept in self._chats.copy().items() if not other[0].is_closed()}
            self._chats = live | {key: chat}
        return chat

    def close(self) -> None:
        if self._named:
            self._named.close()
        while self._joined:
            self._joined.popitem()[1].close()
        self._chats = {}

    def _of_named_models(self) -> "ModelPool":
        if self._given is not None and self._named is None:
            self._named = ModelPool(notify=self.notify)
        return self._named or self

    async def _server(self, weights: str, profile: Profile, settings: Settings) -> "LocalServer":
        abandoned, keep_warm = threading.Event(), settings.model_settings.keep_warm_seconds

        def running() -> "LocalServer":
            # It needs a POSIX system, which other models do not.
            from forethought.models.local.server import find_server

            with self._starting:
                server = find_server(weights, profile.context_tokens, keep_warm, self.notify, abandoned)
                # Anew each time, since the folder may have been deleted.
                earlier, self._joined[server.folder] = self._joined.get(server.folder), server.join()
                if earlier:
                    earlier.close()
                # Loaded now, it does not use up the time of a call.
                server.reserve(abandoned).close()
                return server

        try:
            return await asyncio.to_thread(running)
        finally:
            # A thread cannot be cancelled, and Ctrl-C must not wait for a download.
            abandoned.set()


def _key(endpoint: Endpoint, settings: Settings) -> _Key:
    return endpoint, repr(settings.model_settings), SecretStr(endpoint.key(settings))
