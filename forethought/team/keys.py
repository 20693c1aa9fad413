"""API keys. Only their hashes are stored."""

import hashlib
import hmac
import re
import secrets
import time

from pydantic import BaseModel
from sqlalchemy import delete, insert, select

from forethought.errors import InputError, NotFound
from forethought.storage.database import Database
from forethought.storage.tables import api_keys

_KEY = re.compile(r"ftk_([0-9a-f]{12})_[\w-]{43}", re.ASCII)


class ApiKey(BaseModel):
    id: str
    user: str
    label: str
    created_at: float


def is_a_user_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 200 and name.isprintable() and name == name.strip()


class Keys:
    """Its methods block."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, user: str, label: str = "") -> str:
        """Gives the key, which cannot be had again."""
        if not is_a_user_name(user) or not label.isprintable():
            raise InputError("A user's name has 1 to 200 printable characters, with no space at either end.")
        about = ApiKey(id=secrets.token_hex(6), user=user, label=label, created_at=time.time())
        key = f"ftk_{about.id}_{secrets.token_urlsafe(32)}"
        with self._database.write(durable=True) as connection:
            connection.execute(insert(api_keys), {**about.model_dump(), "digest": _digest(key)})
        return key

    def all(self) -> list[ApiKey]:
        with self._database.read() as connection:
            return [ApiKey(**row) for row in connection.execute(select(api_keys).order_by("created_at")).mappings()]

    def revoke(self, id: str) -> None:
        with self._database.write(durable=True) as connection:
            if not (id.isprintable() and connection.execute(delete(api_keys).filter_by(id=id)).rowcount):
                raise NotFound("There is no key with that id. `forethought keys list` lists them.")

    def user_of(self, key: str) -> str | None:
        if not (parts := _KEY.fullmatch(key)):
            return None
        with self._database.read() as connection:
            row = connection.execute(select(api_keys).filter_by(id=parts[1])).first()
        return row.user if row and hmac.compare_digest(row.digest, _digest(key)) else None


def _digest(key: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).hexdigest()
