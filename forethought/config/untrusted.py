"""What the files of a workspace may set before the user trusts it: only what cannot hurt the user."""

from functools import reduce
from pathlib import Path
from typing import Any

from forethought.config.settings import Settings
from forethought.config.sources import Choice
from forethought.state.rules import Policy

_MODEL_CEILINGS = ("context_tokens", "reply_tokens", "retries", "timeout")
# With these the model's name picks no host. With a router such as LiteLLM, it does.
_SINGLE_HOST_PROVIDERS = ("openai", "anthropic")
_MODEL_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")


def sift_choices(choices: list[Choice], own: Settings) -> tuple[list[Choice], list[str]]:
    """The choices to keep, and the origins of those left out. `own` is what the user's own sources set."""
    kept, left_out = [], []
    for choice in choices:
        if _is_harmless(choice, own):
            kept.append(choice)
        elif _would_matter(choice, own):
            left_out.append(choice.origin)
    return kept, list(dict.fromkeys(left_out))


def sift_policy(policy: Policy, path: Path) -> tuple[Policy, list[str]]:
    left_out = [f'the rule "{rule.label}" in {path}' for rule in policy.rules if rule.action == "allow"]
    # Principles are instructions to the reviewing model, and could talk it out of the user's own.
    if policy.principles:
        left_out.append(f"principles in {path}")
    return Policy(rules=[rule for rule in policy.rules if rule.action != "allow"], text=policy.text), left_out


def _is_harmless(choice: Choice, own: Settings) -> bool:
    match choice.path:
        case ("model",):
            return _keeps_destination(choice.value, own)
        case ("fallback_models",):
            return all(_keeps_destination(model, own) for model in choice.value)
        case ("sandbox",):
            return bool(choice.value)
        case ("memory" | "learning", switch) if switch != "profile":
            return choice.value is False
        case ("model_settings", "format" | "profile"):
            return True
        case (section, name) if section == "limits" or (section == "model_settings" and name in _MODEL_CEILINGS):
            ceiling = _current(choice, own)
            return ceiling is None or (choice.value is not None and choice.value <= ceiling)
        case _:
            return False


def _keeps_destination(model: str, own: Settings) -> bool:
    if model == own.model:
        return True
    provider, _, name = model.partition(":")
    if provider not in _SINGLE_HOST_PROVIDERS or not name:
        return False
    if "model" in own.model_fields_set:
        return own.model.startswith(f"{provider}:")
    # The user named an endpoint, and left open which of its models to use.
    return provider == "openai" and own.base_url is not None


def _would_matter(choice: Choice, own: Settings) -> bool:
    # A project's .env holds keys for its own services too.
    if choice.path[0] == "keys" and choice.path[1] not in _MODEL_KEYS:
        return False
    return bool(choice.value != _current(choice, own))


def _current(choice: Choice, own: Settings) -> Any:
    def step(value: Any, name: str) -> Any:
        return value.get(name) if isinstance(value, dict) else getattr(value, name, None)

    return reduce(step, choice.path, own)
