"""Masks what is sent to LangSmith, as events are masked.

It is done in LangSmith's client class, and not by a client of our own with an `anonymizer`. Under Studio or a parent
graph the host chooses the client, and an anonymizer never sees a model's options, where a header may hold a key.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any
from weakref import WeakValueDictionary

from forethought.config.settings import Settings
from forethought.safety.secrets import SecretMask

_PARTS_OF_A_RUN = ("inputs", "outputs", "error", "extra", "serialized", "events", "tags")


@dataclass(eq=False)
class TraceMask:
    mask: Callable[[Any], Any]

    def __call__(self, value: Any) -> Any:
        return self.mask(value)


# By where the secrets come from, so that a team's many agents share one.
_IN_USE: WeakValueDictionary[str, TraceMask] = WeakValueDictionary()


def mask_traces(settings: Settings, mask: Callable[[Any], Any] | None = None) -> TraceMask:
    """The secrets of these settings are masked for as long as what it gives is held. With no `mask`, it blocks."""
    _mask_clients()
    mask = mask or SecretMask(settings)
    sources = repr([settings.home, settings.confined or settings.workspace, settings.model_settings.options])
    held = _IN_USE.setdefault(sources, TraceMask(mask))
    held.mask = mask
    return held


@cache
def _mask_clients() -> None:
    from langsmith import Client

    for name in ("create_run", "update_run"):
        setattr(Client, name, _masking(getattr(Client, name)))


def _masking(send: Callable[..., None]) -> Callable[..., None]:
    @wraps(send)
    def masked(client: object, *args: Any, **run: Any) -> None:
        send(client, *args, **run | {part: _masked(run[part]) for part in _PARTS_OF_A_RUN if run.get(part)})

    return masked


def _masked(value: Any) -> Any:
    """A part with no secret is left as it is, for the client's own hooks."""
    from langsmith.client import _dumps_json  # type: ignore[attr-defined]

    masks = [held.mask for reference in _IN_USE.valuerefs() if (held := reference())]
    # A state or a message is an object until the client has turned it into JSON.
    plain = masked = json.loads(_dumps_json(value)) if masks else value
    for mask in masks:
        masked = mask(masked)
    return value if masked == plain else masked
