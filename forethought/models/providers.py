"""Builds the LangChain chat model for an endpoint. Everything here blocks, on imports if nothing else."""

import os
import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured
from forethought.models.endpoint import Endpoint
from forethought.models.failures import describe
from forethought.models.profile import Profile

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from forethought.models.local.server import LocalServer

_EXTRAS = ("anthropic", "litellm")


def build_chat(
    endpoint: Endpoint, profile: Profile, settings: Settings, server: "LocalServer | None"
) -> "BaseChatModel":
    from langchain.chat_models import init_chat_model

    if endpoint.provider == "litellm":
        # Otherwise importing LiteLLM downloads its price list.
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    provider, model = ("openai", "local") if server else (endpoint.provider, endpoint.model)
    arguments = _local_arguments(server, profile) if server else _arguments(endpoint, profile, settings)
    if provider in ("openai", "azure_openai", "anthropic"):
        # A connection kept alive past its event loop prints a traceback when the client is collected.
        arguments["default_headers"] = {"Connection": "close"}
    if provider in ("openai", "azure_openai"):
        # A reasoning model, or a small machine, may be silent for longer than the two minutes that are the default.
        arguments["stream_chunk_timeout"] = None
    if provider == "litellm":
        # Its LangChain class hands neither `timeout` nor `max_retries` on to the client below.
        arguments |= {"request_timeout": settings.model_settings.timeout, "model_kwargs": {"max_retries": 0}}
    # The cascade does the retrying, so that every attempt is counted and traced.
    arguments |= {"max_retries": 0, "timeout": settings.model_settings.timeout} | settings.model_settings.options
    try:
        chat: BaseChatModel = init_chat_model(model, model_provider=provider, **arguments)
    except ImportError as error:
        if provider not in _EXTRAS:
            raise ModelMisconfigured(f"{endpoint.name}: {describe(error, settings)}") from error
        raise ModelMisconfigured(f"{endpoint.name} needs an extra: pip install 'forethought[{provider}]'") from error
    except Exception as error:
        if "Unsupported provider" in str(error):
            raise ModelMisconfigured(
                f'"{provider}" in {endpoint.name} is not a provider. Set FORETHOUGHT_MODEL to provider:name; '
                f"for an OpenAI-compatible server that is openai:{endpoint.name}, with OPENAI_BASE_URL."
            ) from error
        raise ModelMisconfigured(
            f"{endpoint.name} could not be set up ({describe(error, settings)}). "
            f"Check {endpoint.key_variable} and model_settings.options."
        ) from error
    if provider == "litellm":
        # Otherwise each error prints advice on standard output, in the middle of an answer or of `--json`.
        vars(import_module("litellm"))["suppress_debug_info"] = True
    return chat


def _arguments(endpoint: Endpoint, profile: Profile, settings: Settings) -> dict[str, Any]:
    secret = settings.keys.get(endpoint.key_variable)
    key = secret.get_secret_value() if secret else ""
    if endpoint.base_url:
        return _compatible_arguments(endpoint.base_url, key or "none", endpoint.model, profile)
    if endpoint.provider == "ollama":
        # Ollama drops the start of a prompt that passes num_ctx, and says nothing.
        return {"num_ctx": profile.context_tokens, "num_predict": profile.reply_tokens, "temperature": 0}
    if not key and endpoint.provider in ("openai", "anthropic") and "api_key" not in settings.model_settings.options:
        other_way = ", or OPENAI_BASE_URL for a server of your own" if endpoint.provider == "openai" else ""
        raise ModelMisconfigured(f"{endpoint.name} needs a key. Set {endpoint.key_variable}{other_way}.")
    arguments: dict[str, Any] = {"api_key": key} if key else {}
    # Hosted models have caps of their own, and some refuse a higher one. Anthropic wants it stated.
    if settings.model_settings.reply_tokens or endpoint.provider == "anthropic":
        arguments["max_tokens"] = profile.reply_tokens
    return arguments


def _compatible_arguments(url: str, key: str, model: str, profile: Profile) -> dict[str, Any]:
    arguments = {
        "base_url": url,
        "api_key": key,
        "stream_usage": True,
        "require_finish_signal": True,
        "use_responses_api": False,
    }
    if re.match(r"gpt-[5-9]|o\d", model):
        # OpenAI's reasoning models, behind a gateway, refuse both a temperature and the older name of the cap.
        return arguments | {"max_tokens": profile.reply_tokens}
    # ChatOpenAI would rename the cap to max_completion_tokens, which many servers ignore.
    return arguments | {"temperature": 0, "extra_body": {"max_tokens": profile.reply_tokens}}


def _local_arguments(server: "LocalServer", profile: Profile) -> dict[str, Any]:
    from openai import DefaultAsyncHttpxClient

    # A proxy in the environment must not see what is meant to stay on this machine.
    direct = {"http_async_client": DefaultAsyncHttpxClient(trust_env=False), "openai_proxy": None}
    return _compatible_arguments(server.url, server.key, "local", profile) | direct
