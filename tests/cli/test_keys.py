import json


def test_a_key_is_shown_once_and_listed_until_it_is_revoked(forethought, home):
    key = forethought("keys", "create", "ann", "--label", "laptop").stdout.strip()
    listing = forethought("keys", "list", "--json").stdout
    [listed] = json.loads(listing)
    assert (listed["user"], listed["label"]) == ("ann", "laptop")
    assert len(key) > 30 and key not in listing
    assert not any(key.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())

    assert forethought("keys", "revoke", listed["id"]).returncode == 0
    assert json.loads(forethought("keys", "list", "--json").stdout) == []
    again = forethought("keys", "revoke", listed["id"])
    assert again.returncode == 2 and "no key with that id" in again.stderr
