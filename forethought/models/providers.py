"""What differs between providers, as data. One that is not listed gets the defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# Whose rules a JSON schema must follow. "plain" takes any schema; None takes no `response_format` that we know of.
Dialect = Literal["openai", "anthropic", "plain"] | None


@dataclass(frozen=True)
class Provider:
    # The name of its LangChain class, and the package that has the class and its models' profiles.
    chat_class: str = ""
    package: str = ""
    extra: str = ""
    dialect: Dialect = None
    # Its name in the price table.
    prices: str = ""
    # The first is the usual one. With `needs_key`, it has no other way to sign in.
    key_variables: tuple[str, ...] = ()
    needs_key: bool = False
    # The constructor's arguments, by the variable that gives each.
    variables: Mapping[str, str] = field(default_factory=dict)
    # For a model that no table has.
    context_tokens: int = 32_768


_LARGE = 128_000

PROVIDERS = {
    "openai": Provider("ChatOpenAI", "langchain_openai", dialect="openai", needs_key=True, context_tokens=_LARGE),
    "azure_openai": Provider(
        "AzureChatOpenAI",
        "langchain_openai",
        dialect="openai",
        prices="azure",
        variables={"AZURE_OPENAI_ENDPOINT": "azure_endpoint", "OPENAI_API_VERSION": "api_version"},
        context_tokens=_LARGE,
    ),
    "anthropic": Provider(
        "ChatAnthropic", "langchain_anthropic", "anthropic", "anthropic", needs_key=True, context_tokens=200_000
    ),
    "google_genai": Provider(
        "ChatGoogleGenerativeAI",
        "langchain_google_genai",
        "gemini",
        prices="google",
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        context_tokens=_LARGE,
    ),
    "bedrock_converse": Provider(
        "ChatBedrockConverse",
        "langchain_aws",
        "bedrock",
        prices="aws",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        variables={
            "AWS_DEFAULT_REGION": "region_name",
            "AWS_REGION": "region_name",
            "AWS_BEARER_TOKEN_BEDROCK": "api_key",
        },
    ),
    "ollama": Provider("ChatOllama", "langchain_ollama", "ollama", "plain", context_tokens=8192),
    "openrouter": Provider("ChatOpenRouter", "langchain_openrouter", "openrouter", needs_key=True),
    "litellm": Provider("ChatLiteLLM", "langchain_litellm", "litellm", "plain"),
    "mistralai": Provider(package="langchain_mistralai", key_variables=("MISTRAL_API_KEY",)),
    "perplexity": Provider(package="langchain_perplexity", key_variables=("PPLX_API_KEY",)),
    "local": Provider(dialect="plain", context_tokens=16_384),
    "scripted": Provider("ScriptedModel", dialect="plain"),
}
# Bedrock's older API has a format for each family of models, and tools for few of them.
SYNONYMS = {"bedrock": "bedrock_converse"}
# LiteLLM's names for the same providers.
IN_LITELLM = {"azure": "azure_openai", "gemini": "google_genai", "vertex_ai": "google_genai", **SYNONYMS}


def provider_named(name: str) -> Provider:
    return PROVIDERS.get(name) or Provider(package=f"langchain_{name}")
