"""The settings that a recipe asks for, as far as the user's own allow them."""

from typing import Any

from forethought.config.settings import Settings
from forethought.recipes.format import Fields
from forethought.state.limits import Limits, limit_text

_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}


def overrides_of(fields: Fields, settings: Settings, may_raise: bool) -> tuple[dict[str, Any], list[str]]:
    """With a sentence for each that is not honoured. A limit that the user has set is only ever lowered."""
    overrides: dict[str, Any] = {"persona": fields.persona} if fields.persona else {}
    model, notices = _model(fields, settings)
    overrides |= {"model": model} if model else {}
    if fields.settings.temperature is not None:
        overrides["model_settings"] = {"options": {"temperature": fields.settings.temperature}}
    for name, wanted in _limits(fields).items():
        ceiling = getattr(settings.limits, name)
        is_fixed = ceiling is not None and (name in settings.limits.model_fields_set or not may_raise)
        if not is_fixed or wanted < ceiling:
            overrides.setdefault("limits", {})[name] = wanted
        elif wanted > ceiling:
            asked, own = limit_text(name, wanted), limit_text(name, ceiling)
            notices.append(f"The recipe asks for the limit {name}={asked}, and gets your {own}.")
    sections = {"planning": _planning(fields, settings), "confidence": fields.confidence.model_dump(exclude_unset=True)}
    return overrides | {name: values for name, values in sections.items() if values}, notices


def _planning(fields: Fields, settings: Settings) -> dict[str, Any]:
    """A file cannot bring back a tool that the user has forbidden, or skip their review."""
    asked, own = fields.planning.model_dump(exclude_unset=True), settings.planning
    if "forbidden_tools" in asked:
        asked["forbidden_tools"] = [*own.forbidden_tools, *asked["forbidden_tools"]]
    return {name: value for name, value in asked.items() if name != "mode" or own.mode != "interactive"}


def _limits(fields: Fields) -> dict[str, Any]:
    limits: dict[str, Any] = {"rounds": fields.settings.max_turns} if fields.settings.max_turns else {}
    if (longest := max((one.timeout or 0 for one in fields.extensions or []), default=0)) > Limits().step_seconds:
        limits["step_seconds"] = longest
    return limits | fields.limits.model_dump(exclude_unset=True, exclude_none=True)


def _model(fields: Fields, settings: Settings) -> tuple[str, list[str]]:
    """A file does not choose where the user's data goes: only a provider that they have set up is used."""
    own, name = settings.model.partition(":")[0], fields.settings.goose_model
    provider = fields.settings.goose_provider.lower() or own
    if not name and provider == own:
        return "", []
    if name and provider in _KEYS and (provider == own or _KEYS[provider] in settings.keys):
        return f"{provider}:{name}", []
    asked = ":".join(filter(None, [fields.settings.goose_provider, name]))
    return "", [f"The recipe asks for the model {asked}, which is not set up here, so your own is used."]
