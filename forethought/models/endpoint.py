"""Which model a name stands for, and where it answers."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured
from forethought.models.providers import PROVIDERS, SYNONYMS, Dialect, Provider, provider_named

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


@dataclass(frozen=True)
class Endpoint:
    provider: str
    # For `local`, the path of a GGUF file, or nothing for the default model.
    model: str
    # Set only for an OpenAI-compatible server that is not OpenAI's.
    base_url: str | None = None
    # The user built the chat model, so our settings for keys and addresses do not reach it.
    given: bool = False

    @classmethod
    def named(cls, name: str, settings: Settings) -> "Endpoint":
        provider, _, model = name.partition(":")
        if name != "local" and not (provider and model):
            raise ModelMisconfigured(
                f'"{name}" is not a model name. Set FORETHOUGHT_MODEL (or fallback_models) to provider:name, '
                f"as in openai:{name.strip(':') or 'NAME'}, or to local."
            )
        return cls(
            SYNONYMS.get(provider, provider), model, _custom_url(settings.base_url) if provider == "openai" else None
        )

    @classmethod
    def of(cls, chat: "BaseChatModel") -> "Endpoint":
        # By class name, since the classes themselves are optional and slow to import.
        known = {provider.chat_class: name for name, provider in PROVIDERS.items()}
        provider = next(filter(None, (known.get(base.__name__) for base in type(chat).__mro__)), type(chat).__name__)
        names = (getattr(chat, field, None) for field in ("model_name", "model"))
        model = next((name for name in names if isinstance(name, str)), "")
        url = getattr(getattr(chat, "root_async_client", None), "base_url", None) if provider == "openai" else None
        return cls(provider, model, _custom_url(url and str(url)), given=True)

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}" if self.model else self.provider

    @property
    def traits(self) -> Provider:
        return provider_named(self.provider)

    @property
    def dialect(self) -> Dialect:
        return "plain" if self.base_url else self.traits.dialect

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or "claude" in self.model.lower()

    @property
    def is_openais_reasoner(self) -> bool:
        return bool(re.match(r"gpt-[5-9]|o\d", self.model))

    @property
    def may_give_logprobs(self) -> bool:
        """OpenAI's reasoning models refuse a request for them."""
        is_openai = self.provider in ("openai", "azure_openai")
        return self.provider == "local" or bool(self.base_url) or (is_openai and self.model.startswith("gpt-4"))

    @property
    def key_variable(self) -> str:
        return self._key_variables[0]

    def key(self, settings: Settings) -> str:
        return next(
            (settings.keys[name].get_secret_value() for name in self._key_variables if name in settings.keys), ""
        )

    @property
    def _key_variables(self) -> tuple[str, ...]:
        owner = self.model.partition("/")[0] if self.provider == "litellm" and "/" in self.model else self.provider
        return provider_named(owner).key_variables or (f"{owner.upper()}_API_KEY",)

    @property
    def address(self) -> str:
        """The base URL, without any password in it."""
        return re.sub(r"//[^/]*@", "//", self.base_url or "").partition("?")[0]


def _custom_url(url: str | None) -> str | None:
    if not url:
        return None
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ModelMisconfigured("OPENAI_BASE_URL is not a web address. Write it like http://127.0.0.1:8080/v1.")
    return None if parts.hostname == "api.openai.com" else url.rstrip("/")
