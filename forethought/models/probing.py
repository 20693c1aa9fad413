"""Asks a server that the user runs what its model can do. Everything here blocks."""

from collections.abc import Callable
from typing import Any

from forethought.config.settings import Settings
from forethought.config.sources import read_variables
from forethought.models.endpoint import Endpoint

PROBE_SECONDS = 3
LOAD_SECONDS = 120
# Ollama's smallest default.
OLLAMA_CONTEXT = 4096
_ODD_REPLY = (ValueError, LookupError, TypeError, AttributeError, StopIteration)


def served_context(endpoint: Endpoint, settings: Settings) -> int | None:
    """The context size that an OpenAI-compatible server was started with, if it tells."""
    import httpx

    key = None if endpoint.given else endpoint.key(settings)
    root = (endpoint.base_url or "").removesuffix("/v1")

    def from_list(client: httpx.Client) -> Any:
        listed = client.get(f"{endpoint.base_url}/models").json()["data"]
        entry = next(entry for entry in listed if entry["id"] == endpoint.model)
        return entry.get("max_model_len") or entry.get("context_length") or entry.get("context_window")

    def from_llama_cpp(client: httpx.Client) -> Any:
        return client.get(f"{root}/props").json()["default_generation_settings"]["n_ctx"]

    def from_ollama(client: httpx.Client) -> Any:
        def loaded() -> Any:
            names = (endpoint.model, f"{endpoint.model}:latest")
            running = client.get(f"{root}/api/ps").json()["models"]
            return next((one.get("context_length") for one in running if one["name"] in names), None)

        if not (size := loaded()) and endpoint.name == settings.model:
            # Ollama chooses the size as it loads a model, which the first call would have it do anyway.
            client.post(f"{root}/api/generate", json={"model": endpoint.model}, timeout=LOAD_SECONDS)
            size = loaded()
        return size or OLLAMA_CONTEXT

    ways: list[Callable[[httpx.Client], Any]] = [from_list, from_llama_cpp, from_ollama]
    with httpx.Client(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=PROBE_SECONDS) as client:
        for ask in ways:
            try:
                size = ask(client)
            except httpx.HTTPError:
                return None
            except _ODD_REPLY:
                continue
            if isinstance(size, int) and size > 0:
                return size
    return None


def ollama_address(settings: Settings) -> str | None:
    return settings.model_settings.options.get("base_url") or read_variables(settings).get("OLLAMA_HOST")


def ollama_profile(model: str, settings: Settings) -> dict[str, Any]:
    """In the form of a LangChain profile. If Ollama does not tell, the first call will say what is wrong."""
    import httpx

    try:
        from ollama import Client, ResponseError
    except ImportError:
        return {}
    try:
        shown = Client(ollama_address(settings), timeout=PROBE_SECONDS).show(model)
    except (ResponseError, ConnectionError, httpx.HTTPError, *_ODD_REPLY):
        return {}
    abilities = {"tool_calling": "tools", "image_inputs": "vision", "reasoning_output": "thinking"}
    sizes = [size for name, size in (shown.modelinfo or {}).items() if name.endswith(".context_length")]
    can = {name: ability in shown.capabilities for name, ability in abilities.items()} if shown.capabilities else {}
    return can | ({"max_input_tokens": sizes[0]} if sizes else {})
