"""Keeps secrets out of events and errors."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from forethought.config.settings import Settings
from forethought.config.sources import read_env_file, read_variables
from forethought.state.placeholders import (
    MASKED,
    PLACEHOLDER,
    SHORTEST_SECRET,
    placeholder_for,
    spellings_of,
    without_placeholders,
)
from forethought.state.rules import TextRule

# Each pattern starts with fixed text and cannot fail after a long scan, so that matching takes linear time.
# A key that is cut off before its END line is masked as far as it goes.
PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[nr])++(?:\d{1,6}[:|]?\s++)?(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?:[\w\s+/=\\:|\"'#,>*]{0,8000}+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?"
)
_TOKEN_SHAPES = (
    ("sk-", r"(?=[\w-]{0,60}[A-Z0-9]\w{15})[\w-]{20,}"),
    ("sk_live_", r"\w{16,}"),
    ("rk_live_", r"\w{16,}"),
    ("gh", r"[pousr]_[A-Za-z0-9]{30,}"),
    ("github_pat_", r"\w{30,}"),
    ("glpat-", r"[\w-]{20,}"),
    ("xox", r"[abeprs]-\d[\w-]{10,}"),
    ("AKIA", r"[A-Z0-9]{16}\b"),
    ("ASIA", r"[A-Z0-9]{16}\b"),
    ("AIza", r"[\w-]{35}"),
    ("hf_", r"[A-Za-z0-9]{30,}"),
    ("gsk_", r"[A-Za-z0-9]{40,}"),
    ("npm_", r"[A-Za-z0-9]{36}"),
    ("pypi-AgE", r"[\w-]{40,}"),
    ("ftk_", r"[0-9a-f]{12}_[\w-]{43}"),
    ("lsv2_", r"(?:pt|sk)_\w{30,}"),
    ("eyJ", r"[\w-]{10,2000}+\.eyJ[\w-]{10,8000}+\.[\w-]{10,}"),
)
# A token starts a word, or follows an escaped line break in JSON text.
API_TOKEN = "|".join(
    rf"{start}(?:(?<![A-Za-z0-9_-]{start})|(?<=\\[nrt]{start})){rest}" for start, rest in _TOKEN_SHAPES
)
_URL_PASSWORD = r"(://[^\s:/@]{0,200}+:)[^\s/\"'?#]{1,200}(?=@)"

_SECRET_NAME = (
    r"(?i)(.*[_-])?(API_?KEY|KEY|TOKEN|PASSWD|PASS|PASSPHRASE|CREDENTIALS?|AUTHORIZATION)"
    r"|.*(PASSWORD|SECRET|SECRET_KEY_BASE)"
)


class SecretMask:
    """Gives a copy of a JSON-like value with every known secret replaced. Making one reads the .env files."""

    def __init__(self, settings: Settings) -> None:
        self._known = spellings_of(_secret_values(settings))
        self._shapes = re.compile(f"{PRIVATE_KEY}|{API_TOKEN}")
        self._url_password = re.compile(_URL_PASSWORD)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._mask(without_placeholders(value), lambda secret: MASKED)
        if isinstance(value, Mapping):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        return value

    def with_placeholders(self, text: str, key: str) -> tuple[str, dict[str, str]]:
        """The text for a model, and what each placeholder in it stands for."""
        hidden: dict[str, str] = {}

        def hide(secret: str) -> str:
            if PLACEHOLDER.fullmatch(secret):
                return secret
            hidden[placeholder := placeholder_for(secret, key)] = secret
            return placeholder

        return self._mask(text, hide), hidden

    def _mask(self, text: str, hide: Callable[[str], str]) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        for secret in (secret for secret in self._known if secret in text):
            text = text.replace(secret, hide(secret))
        text = self._shapes.sub(lambda found: hide(found[0]), text)
        return self._url_password.sub(lambda found: found[1] + hide(found[0][len(found[1]) :]), text)


def secret_rules(settings: Settings) -> list[TextRule]:
    """They keep the named secrets from the model, also when a command has left one in a file. It blocks."""
    pattern = "|".join(map(re.escape, spellings_of(_named_values(settings))))
    return [TextRule(name="named secrets", pattern=pattern, action="mask", where=["prompt"])] if pattern else []


def _named_values(settings: Settings) -> list[str]:
    variables = read_variables(settings) if settings.secrets else {}
    return [variables[one.variable] for one in settings.secrets.values() if one.variable in variables]


def _secret_values(settings: Settings) -> Iterator[str]:
    yield from _named_values(settings)
    yield from (key.get_secret_value() for key in settings.keys.values())
    # A member's is not the server's to read.
    folders = [settings.home] if settings.confined else [settings.workspace, settings.home]
    env_files = (read_env_file(folder / ".env") for folder in folders)
    options = settings.model_settings.options
    for variables in (os.environ, *env_files, options, options.get("default_headers") or {}):
        for name, value in variables.items():
            if isinstance(value, str) and re.fullmatch(_SECRET_NAME, name) and not _is_a_path(value):
                yield value.strip()


def _is_a_path(value: str) -> bool:
    """As in GOOGLE_APPLICATION_CREDENTIALS, which says where the secret is."""
    return bool(re.fullmatch(r"[~.]?/[\w./ -]*\.\w{2,5}", value))
