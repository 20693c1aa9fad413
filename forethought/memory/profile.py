"""A user's style and standing instructions, and how they and a persona are put to the model."""

import re

from sqlalchemy import bindparam, delete, func, insert, select

from forethought.config.personas import Persona
from forethought.errors import InputError, faulty
from forethought.storage.database import Database
from forethought.storage.tables import preferences

MOST_PREFERENCES = 30
VALUE_CHARACTERS = 1000
_STYLES = {
    "concise": "Answer in as few words as you can.",
    "detailed": "Answer in detail, and explain how you got there.",
    "formal": "Answer formally.",
    "casual": "Answer in a relaxed, friendly way.",
}
# Built once, since that costs more than running it.
_PROFILE = select(preferences).where(preferences.c.user == bindparam("user")).order_by(preferences.c.name)


def read_profile(database: Database, user: str) -> dict[str, str]:
    with database.read() as connection:
        return {row.name: row.value for row in connection.execute(_PROFILE, {"user": user})}


def set_preference(database: Database, user: str, name: str, value: str) -> None:
    """An empty value removes it."""
    if not re.fullmatch(r"[\w-]{1,60}", name):
        raise faulty("name", "A preference's name is one word, such as style, language or instructions.")
    if len(value) > VALUE_CHARACTERS:
        raise faulty("value", f"A preference may have {VALUE_CHARACTERS} characters. Shorten it.")
    key = {"user": user, "name": name.lower()}
    with database.write() as connection:
        connection.execute(delete(preferences).filter_by(**key))
        others = connection.scalar(select(func.count()).where(preferences.c.user == user)) or 0
        if value and others >= MOST_PREFERENCES:
            raise InputError(f"A profile may have {MOST_PREFERENCES} preferences. Remove one first.")
        if value:
            connection.execute(insert(preferences), key | {"value": value})


def standing_text(persona: Persona | None, profile: dict[str, str]) -> str:
    """The user's own wishes come last, and so win."""
    lines = [persona.voice, *persona.boundaries] if persona else []
    for name, value in profile.items():
        known = _STYLES.get(value.lower()) if name == "style" else None
        lines.append(known or f"The user's standing preference for {name}: {value}")
    return "\n".join(lines)
