"""Which workspaces the user trusts, and the little that any other may set.

The record is in the home, so a workspace cannot vouch for itself.
"""

import json
from functools import reduce
from pathlib import Path
from typing import Any

from forethought.config.documents import read_document
from forethought.config.settings import Settings
from forethought.config.sources import SettingValue
from forethought.errors import InputError
from forethought.state.rules import Policy
from forethought.system.files import rewrite

_RECORD = "trusted.json"

_MODEL_CEILINGS = ("context_tokens", "reply_tokens", "retries", "timeout")
# With these the model's name picks no host. With a router such as LiteLLM, it does.
_SINGLE_HOST_PROVIDERS = ("openai", "anthropic")
_MODEL_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")


def is_trusted(home: Path, workspace: Path) -> bool:
    return _nearest_choice(_read_choices(home), workspace.expanduser().resolve())


def set_trusted(home: Path, workspace: Path, trusted: bool) -> None:
    folder = workspace.expanduser().resolve()

    def updated() -> str:
        choices = _read_choices(home)
        choices.pop(str(folder), None)
        # Distrust is recorded only where it makes an exception to a trusted parent.
        if trusted or _nearest_choice(choices, folder):
            choices[str(folder)] = trusted
        return json.dumps(choices, indent=2, sort_keys=True) + "\n"

    rewrite(home / _RECORD, updated)


def _nearest_choice(choices: dict[str, bool], folder: Path) -> bool:
    return next((choices[str(place)] for place in (folder, *folder.parents) if str(place) in choices), False)


def _read_choices(home: Path) -> dict[str, bool]:
    path = home / _RECORD
    choices = read_document(path) if path.exists() else {}
    if not isinstance(choices, dict) or not all(isinstance(choice, bool) for choice in choices.values()):
        raise InputError(f"{path} should map folders to true or false. Delete it, and trust the folders again.")
    return choices


def sift_choices(choices: list[SettingValue], own: Settings) -> tuple[list[SettingValue], list[str]]:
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


def _is_harmless(choice: SettingValue, own: Settings) -> bool:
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


def _would_matter(choice: SettingValue, own: Settings) -> bool:
    # A project's .env holds keys for its own services too.
    if choice.path[0] == "keys" and choice.path[1] not in _MODEL_KEYS:
        return False
    return bool(choice.value != _current(choice, own))


def _current(choice: SettingValue, own: Settings) -> Any:
    def step(value: Any, name: str) -> Any:
        return value.get(name) if isinstance(value, dict) else getattr(value, name, None)

    return reduce(step, choice.path, own)
