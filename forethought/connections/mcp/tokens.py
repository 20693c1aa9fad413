"""Where logins to MCP servers are kept: in the system's keyring, or failing that in private files of the home."""

import asyncio
from contextlib import suppress
from pathlib import Path

import keyring
from filelock import FileLock
from key_value.aio._utils.managed_entry import ManagedEntry
from key_value.aio.stores import filetree
from key_value.aio.stores.base import BaseStore

from forethought.system.files import open_private, private_folder


class TokenStore(BaseStore):
    """An entry has a file only if the keyring did not take it, so a file is the newer of the two.

    Keyrings raise errors of their own when they are missing, locked or too small. Each means that it is not there.
    """

    def __init__(self, home: Path) -> None:
        self._folder = home / "tokens"
        self._service = f"Forethought {home}"
        private_folder(self._folder)
        super().__init__(
            key_sanitization_strategy=filetree.FileTreeV1KeySanitizationStrategy(self._folder),
            collection_sanitization_strategy=filetree.FileTreeV1CollectionSanitizationStrategy(self._folder),
            stable_api=True,
        )

    async def _setup(self) -> None:
        await asyncio.to_thread(self._move_files_to_keyring)

    async def _get_managed_entry(self, *, collection: str, key: str) -> ManagedEntry | None:
        text = await asyncio.to_thread(self._read, self._name(collection, key))
        return self._serialization_adapter.load_json(text) if text else None

    async def _put_managed_entry(self, *, collection: str, key: str, managed_entry: ManagedEntry) -> None:
        text = self._serialization_adapter.dump_json(managed_entry)
        await asyncio.to_thread(self._write, self._name(collection, key), text)

    async def _delete_managed_entry(self, *, key: str, collection: str) -> bool:
        return await asyncio.to_thread(self._delete, self._name(collection, key))

    def _name(self, collection: str, key: str) -> str:
        """Of its file, and of its entry in the keyring."""
        return f"{self._sanitize_collection(collection)}/{self._sanitize_key(key)}.json"

    def _move_files_to_keyring(self) -> None:
        with self._lock():
            for file in self._folder.glob("*/*.json"):
                if self._is_taken(file.relative_to(self._folder).as_posix(), file.read_text(encoding="utf-8")):
                    file.unlink()

    def _read(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self._folder / name).read_text(encoding="utf-8")
        with suppress(Exception):
            return keyring.get_password(self._service, name)
        return None

    def _write(self, name: str, text: str) -> None:
        file = self._folder / name
        with self._lock():
            if self._is_taken(name, text):
                file.unlink(missing_ok=True)
                return
            private_folder(file.parent)
            with open_private(draft := file.with_suffix(".new")) as opened:
                opened.write(text)
            draft.replace(file)

    def _delete(self, name: str) -> bool:
        with self._lock():
            was_there = self._read(name) is not None
            with suppress(Exception):
                keyring.delete_password(self._service, name)
            (self._folder / name).unlink(missing_ok=True)
        return was_there

    def _is_taken(self, name: str, text: str) -> bool:
        """It is read back, since a keyring that is switched off takes everything and keeps nothing."""
        with suppress(Exception):
            keyring.set_password(self._service, name, text)
            return keyring.get_password(self._service, name) == text
        return False

    def _lock(self) -> FileLock:
        return FileLock(self._folder / "lock")
