"""How much a model can read and write, what it costs, and what help it needs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured
from forethought.models.endpoint import Endpoint

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

LOCAL_CONTEXT = 16_384
UNKNOWN_SERVER_CONTEXT = 8_192
UNKNOWN_HOSTED_CONTEXT = 32_768
PROBE_SECONDS = 3


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    # Parts of `input`, which providers price differently.
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Help:
    """It limits what can be written and shows more. It never changes what was written."""

    name: str = "standard"
    # The reply format that is tried first.
    format: str = "tools"
    # Whether it is offered `plan`, with references between steps.
    plans: bool = True
    examples: bool = False
    # Whether a tool that it calls alike again and again leaves the grammar for a reply.
    no_repeats: bool = False
    # Whether code follows the keys in a read's result with more reads.
    prefetch: bool = False
    # Bounds that its grammar sets. With 0 calls, there is no such grammar.
    calls_a_round: int = 0
    thought_characters: int = 0
    # Of more tools than this, beside the built-in ones, it is first shown a shortlist.
    tools_shown: int = 100


STANDARD = Help()
SMALL = Help(
    "small",
    "json_schema",
    plans=False,
    examples=True,
    no_repeats=True,
    prefetch=True,
    calls_a_round=8,
    thought_characters=400,
    tools_shown=20,
)


def help_for(model: str, chosen: str = "auto") -> Help:
    """Only a model that was measured to need help gets it unasked."""
    is_small = model == "local" or "smollm" in model.lower().rpartition("/")[2]
    return SMALL if chosen == "small" or (chosen == "auto" and is_small) else STANDARD


@dataclass(frozen=True)
class Profile:
    context_tokens: int
    reply_tokens: int
    # Dollars a million tokens (input, output), where the table does not decide.
    own_prices: tuple[float, float] | None = None
    # The (model, provider) under which the price table has it.
    listing: tuple[str, str] | None = None
    help: Help = STANDARD

    def cost(self, tokens: Tokens) -> float | None:
        if self.own_prices:
            return (tokens.input * self.own_prices[0] + tokens.output * self.own_prices[1]) / 1e6
        return float(_price(tokens, *self.listing).total_price) if self.listing else None


def find_profile(endpoint: Endpoint, settings: Settings, declared_context: int | None = None) -> Profile:
    """The settings win over what a server or a model says of itself, and that wins over the table. This blocks."""
    chosen = settings.model_settings
    listed = _look_up(endpoint)
    context = (
        chosen.context_tokens
        or declared_context
        or _ask_server(endpoint, settings)
        or (listed and listed.model.context_window)
        or _default_context(endpoint)
    )
    reply = chosen.reply_tokens or (min(2048, context // 4) if context <= UNKNOWN_HOSTED_CONTEXT else 8192)
    if reply >= context:
        raise ModelMisconfigured(
            f"model_settings.reply_tokens ({reply}) leaves no room for a prompt in the {context} tokens of "
            f"{endpoint.name}. Lower it, or raise model_settings.context_tokens."
        )
    # LiteLLM's names carry their provider, which the table reads only under "litellm".
    listing = (endpoint.model, "litellm" if endpoint.provider == "litellm" else listed.provider.id) if listed else None
    help = help_for(endpoint.name, chosen.profile)
    return Profile(context, reply, _own_prices(endpoint, settings, listing), listing, help)


def _own_prices(endpoint: Endpoint, settings: Settings, listing: tuple[str, str] | None) -> tuple[float, float] | None:
    if endpoint.provider == "local":
        return 0, 0
    reading, writing = settings.model_settings.input_price, settings.model_settings.output_price
    if listing and (reading is None) != (writing is None):
        # A thousand tokens stay inside the first tier of a tiered price.
        sample = _price(Tokens(1000, 1000), *listing)
        reading = float(sample.input_price) * 1000 if reading is None else reading
        writing = float(sample.output_price) * 1000 if writing is None else writing
    return None if reading is None or writing is None else (reading, writing)


def _default_context(endpoint: Endpoint) -> int:
    if endpoint.provider == "local":
        return LOCAL_CONTEXT
    self_hosted = endpoint.base_url or endpoint.given or endpoint.provider == "ollama"
    return UNKNOWN_SERVER_CONTEXT if self_hosted else UNKNOWN_HOSTED_CONTEXT


def _look_up(endpoint: Endpoint) -> "PriceCalculation | None":
    if endpoint.provider == "local" or not endpoint.model:
        return None
    from genai_prices import Usage, calc_price

    places: list[dict[str, Any]] = [{"provider_api_url": endpoint.base_url}] if endpoint.base_url else []
    # A class that we do not know may still name a model that the table does.
    places.append({} if endpoint.given and not endpoint.dialect else {"provider_id": endpoint.provider})
    for place in places:
        try:
            return calc_price(Usage(), endpoint.model, **place)
        except LookupError:
            continue
    return None


def _price(tokens: Tokens, model: str, provider: str) -> "PriceCalculation":
    from genai_prices import Usage, calc_price

    cached = tokens.cache_read + tokens.cache_write
    usage = Usage(
        input_tokens=max(tokens.input, cached),
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    return calc_price(usage, model, provider_id=provider)


def _ask_server(endpoint: Endpoint, settings: Settings) -> int | None:
    """The context size that an OpenAI-compatible server was started with, if it tells."""
    if not endpoint.base_url:
        return None
    import httpx

    key = None if endpoint.given else settings.keys.get(endpoint.key_variable)
    headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}

    def from_list(body: Any) -> Any:
        entry = next(entry for entry in body["data"] if entry["id"] == endpoint.model)
        return entry.get("max_model_len") or entry.get("context_length") or entry.get("context_window")

    def from_llama_cpp(body: Any) -> Any:
        return body["default_generation_settings"]["n_ctx"]

    root = endpoint.base_url.removesuffix("/v1")
    for url, read in ((f"{endpoint.base_url}/models", from_list), (f"{root}/props", from_llama_cpp)):
        try:
            size = read(httpx.get(url, headers=headers, timeout=PROBE_SECONDS).json())
        except httpx.HTTPError:
            return None
        except (ValueError, LookupError, TypeError, StopIteration):
            continue
        if isinstance(size, int) and size > 0:
            return size
    return None
