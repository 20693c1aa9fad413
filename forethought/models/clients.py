"""Builds the LangChain chat model for an endpoint. Everything here blocks, on imports if nothing else."""

import math
import os
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from forethought.config.settings import Settings
from forethought.config.sources import read_variables
from forethought.errors import ModelMisconfigured
from forethought.models.endpoint import Endpoint
from forethought.models.failures import describe
from forethought.models.probing import ollama_address
from forethought.models.profile import Profile
from forethought.models.providers import provider_named

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from forethought.models.local.server import LocalServer


def build_chat(
    endpoint: Endpoint, profile: Profile, settings: Settings, server: "LocalServer | None"
) -> "BaseChatModel":
    arguments = _local_arguments(server, profile) if server else _arguments(endpoint, profile, settings)
    arguments |= _patience("openai" if server else endpoint.provider, settings.model_settings.timeout)
    arguments |= settings.model_settings.options
    if not profile.takes_temperature:
        arguments.pop("temperature", None)
    try:
        return _construct(endpoint, arguments)
    except ImportError as error:
        if not (extra := endpoint.traits.extra):
            raise ModelMisconfigured(f"{endpoint.name}: {describe(error, settings)}") from error
        raise ModelMisconfigured(f"{endpoint.name} needs an extra: pip install 'forethought[{extra}]'") from error
    except Exception as error:
        if "Unsupported provider" in str(error):
            raise ModelMisconfigured(
                f'"{endpoint.provider}" in {endpoint.name} is not a provider. Set FORETHOUGHT_MODEL to provider:name; '
                f"for an OpenAI-compatible server that is openai:{endpoint.name}, with OPENAI_BASE_URL."
            ) from error
        variables = ", ".join(dict.fromkeys([endpoint.key_variable, *endpoint.traits.variables]))
        raise ModelMisconfigured(
            f"{endpoint.name} could not be set up ({describe(error, settings)}). "
            f"Check {variables} and model_settings.options."
        ) from error


def _construct(endpoint: Endpoint, arguments: dict[str, Any]) -> "BaseChatModel":
    provider, arguments = endpoint.provider, {"model": endpoint.model} | arguments
    if endpoint.base_url or provider == "local":
        from forethought.models.compatible_chat import CompatibleChat

        return CompatibleChat(**arguments)
    if provider == "ollama":
        from forethought.models.ollama_chat import OllamaChat

        return OllamaChat(**arguments)
    from langchain.chat_models import init_chat_model

    if provider == "litellm":
        # Otherwise LiteLLM downloads these lists.
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
        warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")
    if provider == "google_genai":
        # Its client leaves this behind after every error.
        warnings.filterwarnings("ignore", "coroutine 'ClientResponse.json' was never awaited")
    chat: Any = init_chat_model(model_provider=provider, **arguments)
    if provider == "litellm":
        # Otherwise each error prints advice on standard output, in the middle of an answer or of `--json`.
        vars(import_module("litellm"))["suppress_debug_info"] = True
    if provider == "openrouter":
        # Given no retries, its client falls back on its own, which last an hour.
        chat.client.sdk_configuration.retry_config = None
    built: BaseChatModel = chat
    return built


def _patience(provider: str, seconds: float) -> dict[str, Any]:
    """The cascade does the retrying, so that every attempt is counted and traced. Each client says so in its way."""
    usual: dict[str, Any] = {"max_retries": 0, "timeout": seconds}
    # Else a stream that ends early passes for the whole reply. Not every package reports the end.
    usual |= {"require_finish_signal": True} if provider_named(provider).chat_class else {}
    # A connection kept alive past its event loop prints a traceback when the client is collected.
    closing = {"default_headers": {"Connection": "close"}}
    match provider:
        case "openai" | "azure_openai":
            # A reasoning model, or a small machine, may be silent for longer than the two minutes that are the default.
            return usual | closing | {"stream_chunk_timeout": None, "stream_usage": True}
        case "anthropic":
            return usual | closing
        case "google_genai":
            # It counts attempts.
            return usual | {"max_retries": 1}
        case "bedrock_converse":
            return usual | {"timeout": math.ceil(seconds)}
        case "openrouter":
            return usual | closing | {"timeout": math.ceil(seconds * 1000)}
        case "ollama":
            return {"client_kwargs": {"headers": closing["default_headers"]}}
        case "litellm":
            # Its LangChain class hands neither `timeout` nor `max_retries` on to the client below.
            return usual | {"request_timeout": seconds, "model_kwargs": {"max_retries": 0}}
    return usual


def _arguments(endpoint: Endpoint, profile: Profile, settings: Settings) -> dict[str, Any]:
    key, traits = endpoint.key(settings), endpoint.traits
    if endpoint.base_url:
        return _compatible_arguments(endpoint.base_url, key or "none", endpoint.is_openais_reasoner, profile)
    if endpoint.provider == "ollama":
        sizes = {"num_ctx": profile.context_tokens, "num_predict": profile.reply_tokens, "temperature": 0}
        # Without this, LangChain drops the reasoning, which the model wants back beside its calls.
        thinking = {"reasoning": True} if profile.declared.get("reasoning_output") else {}
        return sizes | thinking | {"base_url": ollama_address(settings), "profile": profile.declared}
    if not key and traits.needs_key and "api_key" not in settings.model_settings.options:
        other_way = ", or OPENAI_BASE_URL for a server of your own" if endpoint.provider == "openai" else ""
        raise ModelMisconfigured(f"{endpoint.name} needs a key. Set {endpoint.key_variable}{other_way}.")
    variables = read_variables(settings) if traits.variables else {}
    arguments: dict[str, Any] = {"api_key": key} if key else {}
    arguments |= {argument: variables[name] for name, argument in traits.variables.items() if name in variables}
    # Hosted models have caps of their own, and some refuse a higher one. Claude's default is too low, or missing.
    if settings.model_settings.reply_tokens or endpoint.is_claude:
        arguments["max_tokens"] = profile.reply_tokens
    return arguments | ({"profile": profile.declared} if endpoint.provider == "litellm" else {})


def _compatible_arguments(url: str, key: str, is_openais_reasoner: bool, profile: Profile) -> dict[str, Any]:
    arguments = {"base_url": url, "api_key": key, "use_responses_api": False}
    if is_openais_reasoner:
        # Behind a gateway, these refuse both a temperature and the older name of the cap.
        return arguments | {"max_tokens": profile.reply_tokens}
    # ChatOpenAI would rename the cap to max_completion_tokens, which many servers ignore.
    return arguments | {"temperature": 0, "extra_body": {"max_tokens": profile.reply_tokens}}


def _local_arguments(server: "LocalServer", profile: Profile) -> dict[str, Any]:
    from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

    from forethought.models.local.transport import AsyncTransport, Transport

    # A proxy in the environment must not see what is meant to stay on this machine.
    direct = {
        "http_client": DefaultHttpxClient(transport=Transport(server), trust_env=False),
        "http_async_client": DefaultAsyncHttpxClient(transport=AsyncTransport(server), trust_env=False),
        "openai_proxy": None,
    }
    # Whatever the address, the transports go to the socket, which needs no key.
    return _compatible_arguments("http://localhost/v1", "none", False, profile) | direct | {"model": "local"}
