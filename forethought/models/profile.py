"""How much a model can read and write, what it costs, and what help it needs."""

from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from forethought.config.settings import Settings
from forethought.errors import ModelMisconfigured
from forethought.models.endpoint import Endpoint
from forethought.models.probing import ollama_profile, served_context
from forethought.models.providers import IN_LITELLM, PROVIDERS, provider_named

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


UNKNOWN_SERVER_CONTEXT = 8_192
SMALL_CONTEXT = 32_768

# How a prompt's cache points are marked: in its content blocks, or by an option of the call. Most cache unasked.
CachePoints = Literal["blocks", "option"] | None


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
    # Whether it is led out of replies that got nowhere, and an effect that is surely a slip is sent back.
    leads: bool = False
    # Whether it is told so, while it has only read.
    reminder: bool = False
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
    leads=True,
    reminder=True,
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
    # LangChain's profile of it, where any key may be missing.
    declared: dict[str, Any] = field(default_factory=dict)
    takes_temperature: bool = True
    cache_points: CachePoints = None

    def cost(self, tokens: Tokens) -> float | None:
        if self.own_prices:
            return (tokens.input * self.own_prices[0] + tokens.output * self.own_prices[1]) / 1e6
        return float(_price(tokens, *self.listing).total_price) if self.listing else None


def find_profile(endpoint: Endpoint, settings: Settings, given: dict[str, Any]) -> Profile:
    """The settings win over what a server says, and that over the tables. `given` is a model's own. It blocks."""
    chosen, listed = settings.model_settings, _look_up(endpoint)
    is_ollama = endpoint.provider == "ollama" and not endpoint.given
    declared = given or (ollama_profile(endpoint.model, settings) if is_ollama else _declared(endpoint))
    most = declared.get("max_input_tokens")
    context = (
        chosen.context_tokens
        or given.get("max_input_tokens")
        # Ollama reserves memory for all that it is asked for.
        or (is_ollama and min(most or endpoint.traits.context_tokens, endpoint.traits.context_tokens))
        or (endpoint.base_url and served_context(endpoint, settings))
        or most
        or (listed and listed.model.context_window)
        or (UNKNOWN_SERVER_CONTEXT if endpoint.base_url or endpoint.given else endpoint.traits.context_tokens)
    )
    reply = chosen.reply_tokens or _usual_reply(context, declared)
    if reply >= context:
        raise ModelMisconfigured(
            f"model_settings.reply_tokens ({reply}) leaves no room for a prompt in the {context} tokens of "
            f"{endpoint.name}. Lower it, or raise model_settings.context_tokens."
        )
    # LiteLLM's names carry their provider, which the table reads only under "litellm".
    listing = (endpoint.model, "litellm" if endpoint.provider == "litellm" else listed.provider.id) if listed else None
    help = help_for(endpoint.name, chosen.profile)
    takes_temperature = declared.get("temperature", not endpoint.is_openais_reasoner)
    prices, cache_points = _own_prices(endpoint, settings, listing), _cache_points(endpoint, declared)
    return Profile(context, reply, prices, listing, help, declared, takes_temperature, cache_points)


def _usual_reply(context: int, declared: dict[str, Any]) -> int:
    """Reasoning counts towards the reply."""
    most = declared.get("max_output_tokens")
    usual = most if most and declared.get("reasoning_output") else 2048 if context <= SMALL_CONTEXT else 8192
    return int(min(usual, most or usual, context // 4))


def _cache_points(endpoint: Endpoint, declared: dict[str, Any]) -> CachePoints:
    if endpoint.provider == "bedrock_converse":
        marked = (declared.get("cache") or {}).get("explicit")
        return "option" if isinstance(marked, dict) and "targets" in marked else None
    passes_them_on = (
        endpoint.provider in ("anthropic", "litellm", "openrouter") or "//openrouter.ai/" in endpoint.address
    )
    return "blocks" if endpoint.is_claude and passes_them_on else None


def _declared(endpoint: Endpoint) -> dict[str, Any]:
    package, model = endpoint.traits.package, endpoint.model
    if endpoint.provider == "litellm":
        owner, _, model = model.partition("/") if "/" in model else ("openai", "", model)
        package = provider_named(IN_LITELLM.get(owner, owner)).package
    return dict(_profiles_in(package).get(model, {}))


@cache
def _profiles_in(package: str) -> dict[str, Any]:
    """The one file is read, since its package takes seconds to import, which a fallback model must not cost."""
    found = find_spec(package) if package.isidentifier() else None
    if not (found and found.origin and (file := Path(found.origin).parent / "data" / "_profiles.py").is_file()):
        return {}
    module = ModuleType("profiles")
    SourceFileLoader(module.__name__, str(file)).exec_module(module)
    return dict(vars(module).get("_PROFILES", {}))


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


def _look_up(endpoint: Endpoint) -> "PriceCalculation | None":
    if endpoint.provider == "local" or not endpoint.model:
        return None
    from genai_prices import Usage, calc_price

    places: list[dict[str, Any]] = [{"provider_api_url": endpoint.base_url}] if endpoint.base_url else []
    # A class that we do not know may still name a model that the table does.
    is_unknown = endpoint.given and endpoint.provider not in PROVIDERS
    places.append({} if is_unknown else {"provider_id": endpoint.traits.prices or endpoint.provider})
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
