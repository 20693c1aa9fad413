"""Where logins to MCP servers are kept."""

import keyring
import pytest
from key_value.aio.stores import filetree
from keyring.backend import KeyringBackend
from keyring.backends import fail, null

from forethought.connections.mcp.tokens import TokenStore

KEY, WHERE = "https://wiki.example/mcp/tokens", {"collection": "mcp-oauth-token"}
TOKEN = {"access_token": "open-sesame"}


class Ring(KeyringBackend):
    # So that it is never chosen by itself.
    priority = -1

    def __init__(self):
        super().__init__()
        self.entries, self.most = {}, 10_000

    def get_password(self, service, username):
        return self.entries.get((service, username))

    def set_password(self, service, username, password):
        if len(password) > self.most:
            raise OSError("The stub received bad data.")
        self.entries[service, username] = password

    def delete_password(self, service, username):
        del self.entries[service, username]


@pytest.fixture
def ring():
    keyring.set_keyring(ring := Ring())
    yield ring
    keyring.set_keyring(fail.Keyring())


def in_the_clear(home):
    return [file for file in home.rglob("*") if file.is_file() and "sesame" in file.read_text()]


async def store_as_release_1_did(home, *keys):
    (folder := home / "tokens").mkdir(parents=True)
    store = filetree.FileTreeStore(
        data_directory=folder,
        key_sanitization_strategy=filetree.FileTreeV1KeySanitizationStrategy(folder),
        collection_sanitization_strategy=filetree.FileTreeV1CollectionSanitizationStrategy(folder),
    )
    for key in keys:
        await store.put(key, TOKEN, ttl=3600, **WHERE)


async def test_a_token_goes_to_the_keyring_for_this_home_alone(home, tmp_path, ring):
    await TokenStore(home).put(KEY, TOKEN, **WHERE)
    assert "sesame" in str(ring.entries) and not in_the_clear(home)
    assert await TokenStore(home).get(KEY, **WHERE) == TOKEN
    assert await TokenStore(tmp_path / "another").get(KEY, **WHERE) is None
    assert await TokenStore(home).delete(KEY, **WHERE) and not ring.entries


async def test_all_the_tokens_of_release_1_are_carried_over(home, ring):
    await store_as_release_1_did(home, KEY, "https://other.example/tokens")
    assert await TokenStore(home).get(KEY, **WHERE) == TOKEN
    assert len(ring.entries) == 2 and not in_the_clear(home)


@pytest.mark.parametrize("backend", [fail.Keyring, null.Keyring])
async def test_with_no_keyring_they_are_in_private_files(home, ring, backend):
    keyring.set_keyring(backend())
    await store_as_release_1_did(home, KEY)
    await TokenStore(home).put("new", TOKEN, **WHERE)
    assert await TokenStore(home).get_many([KEY, "new"], **WHERE) == [TOKEN, TOKEN]
    assert [file.stat().st_mode & 0o777 for file in in_the_clear(home)] == [0o600, 0o600]


async def test_a_token_that_the_keyring_refuses_still_replaces_the_old_one(home, ring):
    await TokenStore(home).put(KEY, TOKEN, **WHERE)
    await TokenStore(home).put(KEY, longer := {"access_token": "x" * ring.most}, **WHERE)
    assert await TokenStore(home).get(KEY, **WHERE) == longer
