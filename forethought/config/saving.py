"""Saves settings in the home's config.yaml, and keeps the rest of the file as the user wrote it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from forethought.config import sources
from forethought.config.documents import MAX_BYTES, MAX_DEPTH
from forethought.config.personas import load_persona
from forethought.config.splicing import Unspliceable, differences, spliced
from forethought.config.yaml_values import parse_yaml, write_yaml
from forethought.errors import InputError
from forethought.system.files import rewrite
from forethought.text.decoding import LINE_END, Decoded, decode, with_content

_NEW = "the new settings"


def save_settings(home: Path, changes: Mapping[str, Any]) -> None:
    """Merges changes into the home's config.yaml. None puts a setting back to its default."""
    path = sources.yaml_file(home, "config")
    # What is written must be read again, and YAML's infinity, for one, is not.
    written = write_yaml(sources.nest(sources.from_config(changes, _NEW)))
    as_read = {**changes, **parse_yaml(written, _NEW, MAX_DEPTH, MAX_BYTES)}
    changed = sources.from_config(as_read, _NEW)
    if persona := changes.get("persona"):
        load_persona(persona, home)

    def merged() -> bytes:
        present = sources.from_config_file(path)
        kept = {name: value for name, value in _set(present + changed).items() if as_read.get(name, value) is not None}
        return _edited(path, _set(present), _set(sources.from_config(kept, _NEW)))

    rewrite(path, merged)


def _set(choices: list[sources.SettingValue]) -> dict[str, Any]:
    return {name: value for name, value in sources.nest(choices).items() if value is not None}


def _edited(path: Path, present: dict[str, Any], wanted: dict[str, Any]) -> bytes:
    old = (decode(path.read_bytes()) if path.is_file() else None) or Decoded("")
    places = list(differences(present, wanted))
    cause = "other settings would change too, as they do through an anchor (&), an alias (*) or a text block (|)"
    # A block of text reads best, but it can swallow a comment below it. Text in quotes cannot.
    for inline in (False, True):
        try:
            text = LINE_END.sub("\n", old.text)
            for place in places:
                text = spliced(text, place, wanted, inline)
            data = old.encode(with_content(old, text))
        except UnicodeEncodeError as error:
            cause = f"its encoding has no {error.object[error.start]!r}, as UTF-8 has"
        except Unspliceable as error:
            cause = str(error)
        except yaml.YAMLError:
            cause = "it is not laid out plainly enough"
        else:
            if len(data) > MAX_BYTES:
                cause = f"it would be larger than the limit of {MAX_BYTES:,} bytes"
            elif _reads_as(data, wanted):
                return data
    names = ", ".join(".".join(place) for place in places)
    raise InputError(f"{names} cannot be saved in {path}: {cause}. Nothing was changed. Edit the file by hand.")


def _reads_as(data: bytes, wanted: dict[str, Any]) -> bool:
    with suppress(InputError):
        if decoded := decode(data):
            found = sources.from_config(parse_yaml(decoded.text, _NEW, MAX_DEPTH, MAX_BYTES), _NEW)
            return not any(differences(_set(found), wanted))
    return False
