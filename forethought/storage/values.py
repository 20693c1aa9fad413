"""Big values, each stored once for a user under its hash. One goes with the last thread that uses it."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, delete, insert, select

from forethought.errors import NotFound
from forethought.state.plan import Plan
from forethought.state.references import as_text
from forethought.storage.tables import stored_values, value_uses

# Anything shorter stays in the row that it belongs to.
BIG = 4096
BIG_RECORD = 50_000
_STORED = "$stored"
_PACKED = "+"
_IN_PARTS = "*"
_DELETED_AT_ONCE = 500

Record = TypeVar("Record", bound=BaseModel)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_packed(body: str) -> bool:
    return body.startswith((_PACKED, _IN_PARTS))


def with_parts(body: str, digests: list[str]) -> str:
    """A plan's or a run's body, and the stored plans whose steps come before its own."""
    return f"{_IN_PARTS}{','.join(digests)} {body}"


class ValueWriter:
    """Works in the connection's transaction. `place` has the `thread_id` and the `user`."""

    def __init__(self, connection: Connection, place: Mapping[str, str]) -> None:
        self._connection = connection
        self._place = place

    def keep(self, data: bytes) -> str:
        """Gives its digest."""
        connection, digest = self._connection, digest_of(data)
        use, own = {**self._place, "digest": digest}, {"user": self._place["user"], "digest": digest}
        if not connection.scalar(select(value_uses.c.digest).filter_by(**use)):
            if not connection.scalar(select(stored_values.c.digest).filter_by(**own)):
                connection.execute(insert(stored_values), {**own, "content": zlib.compress(data, 1)})
            connection.execute(insert(value_uses), use)
        return digest

    def pack(self, value: Any) -> Any:
        """A JSON value, with a reference in place of each big part. The value itself if it has none."""
        return self._packed(value)[0]

    def dump(self, record: BaseModel) -> str:
        """A record's JSON, without its big texts. Its other parts stay, since they change from one save to the next."""
        body = record.model_dump_json(exclude_defaults=True)
        if len(body) < BIG_RECORD:
            return body
        packed = self._packed(whole := json.loads(body), only_texts=True)[0]
        return body if packed is whole else _PACKED + _json(packed).decode()

    def keep_text(self, text: str, quoted: Iterable[Any]) -> str:
        """For text that quotes big values in this order, as a plan file's answer does. They are not stored again."""
        pieces, position = [], 0
        for value, start, end in _quotations(text, quoted, 0):
            pieces += [text[position:start], value]
            position = end
        return self.keep(_json(self.pack([*pieces, text[position:]])))

    def _packed(self, value: Any, only_texts: bool = False) -> tuple[Any, int]:
        """With roughly its size. Parts come first, so that values which have a part in common share it."""
        if isinstance(value, str):
            return (value, len(value)) if len(value) < BIG else self._reference("text", value.encode(errors="replace"))
        if not isinstance(value, dict | list):
            return value, 4
        if isinstance(value, dict) and _STORED in value:
            return self._reference("verbatim", _json(value))
        given = list(value.values()) if isinstance(value, dict) else value
        parts = [self._packed(one, only_texts) for one in given]
        size = sum(size + 8 for _, size in parts)
        if any(part is not one for (part, _), one in zip(parts, given, strict=True)):
            packed = [part for part, _ in parts]
            value = dict(zip(value, packed, strict=True)) if isinstance(value, dict) else packed
        return (value, size) if size < BIG or only_texts else self._reference("packed", _json(value))

    def _reference(self, kind: str, data: bytes) -> tuple[Any, int]:
        return {_STORED: self.keep(data), "as": kind}, 100


class ValueReader:
    def __init__(self, connection: Connection, user: str) -> None:
        self._connection = connection
        self._user = user
        # What two rows share on disk, they share in memory.
        self._texts: dict[str, str] = {}

    def fetch(self, digest: str) -> bytes:
        content = self._connection.scalar(select(stored_values.c.content).filter_by(user=self._user, digest=digest))
        if content is None:
            raise NotFound("The thread was deleted while it was being read.")
        return zlib.decompress(content)

    def load(self, kind: type[Record], body: str) -> Record:
        """The inverse of `dump`."""
        if body.startswith(_IN_PARTS):
            digests, _, rest = body.removeprefix(_IN_PARTS).partition(" ")
            parts = [self.load(Plan, self.fetch(digest).decode()) for digest in digests.split(",")]
            plan: Any = getattr(record := self.load(kind, rest), "plan", record)
            plan.steps[:0] = [step for part in parts for step in part.steps]
            return record
        if is_packed(body):
            return kind.model_validate(self.unpack(json.loads(body.removeprefix(_PACKED))))
        return kind.model_validate_json(body)

    def fetch_text(self, digest: str) -> str:
        """The inverse of `keep_text`."""
        pieces = self.unpack(json.loads(self.fetch(digest)))
        return "".join(piece if isinstance(piece, str) else _spelled(piece[0]) for piece in pieces)

    def unpack(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self.unpack, value))
        if not isinstance(value, dict):
            return value
        if (digest := value.get(_STORED)) is None:
            return {key: self.unpack(inner) for key, inner in value.items()}
        if value["as"] == "text":
            if digest not in self._texts:
                self._texts[digest] = self.fetch(digest).decode()
            return self._texts[digest]
        data = self.fetch(digest)
        has_references = value["as"] == "packed" and _STORED.encode() in data
        return self.unpack(json.loads(data)) if has_references else json.loads(data)


def release_values(connection: Connection, user: str, thread_id: str) -> None:
    """Deletes those that no other thread uses."""
    other = value_uses.alias()
    is_shared = select(other.c.digest).where(
        other.c.user == user, other.c.digest == value_uses.c.digest, other.c.thread_id != thread_id
    )
    own = select(value_uses.c.digest).where(value_uses.c.thread_id == thread_id, ~is_shared.exists())
    digests = connection.scalars(own).all()
    for start in range(0, len(digests), _DELETED_AT_ONCE):
        is_named = stored_values.c.digest.in_(digests[start : start + _DELETED_AT_ONCE])
        connection.execute(delete(stored_values).where(stored_values.c.user == user, is_named))


def _quotations(text: str, values: Iterable[Any], position: int) -> list[tuple[Any, int, int]]:
    """Each as a piece, with its start and end. A string is a piece as it is, and a list of one stands for its JSON."""
    found: list[tuple[Any, int, int]] = []
    for value in values:
        piece, spelled = value if isinstance(value, str) else [value], as_text(value)
        if len(spelled) < BIG:
            continue
        if (start := text.find(spelled, position)) < 0 and isinstance(value, str):
            piece, spelled = [value], _spelled(value)
            start = text.find(spelled, position)
        if start >= 0:
            found.append((piece, start, start + len(spelled)))
        elif isinstance(value, dict | list):
            # It is laid out in another way, or a secret in one part has been masked.
            found += _quotations(text, value.values() if isinstance(value, dict) else value, position)
        position = found[-1][2] if found else position
    return found


def _spelled(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str).encode(errors="replace")
