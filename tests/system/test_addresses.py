from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought.system.addresses import address_kind

KINDS = {
    "private": "127.1 0 0177.0.0.1 [::1] :: 10.0.0.1 100.64.0.1 fc00::1 LOCALHOST. a.localhost 224.0.0.1",
    "link_local": "169.254.169.254 0xa9fea9fe fe80::1%eth0 ::ffff:169.254.0.1 64:ff9b::a9fe:a9fe fd00:ec2::254",
    "public": "8.8.8.8 2606:4700::1111",
    None: "example.com localhost.example.com 1.2.3.4.5 cafe \0",
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_host_is_known_by_its_spelling(kind):
    assert {host: address_kind(host) for host in KINDS[kind].split()} == dict.fromkeys(KINDS[kind].split(), kind)


@given(st.ip_addresses(v=4))
def test_every_spelling_of_an_address_has_one_kind(address: IPv4Address):
    spellings = [str(address), str(int(address)), hex(int(address)), f"[::ffff:{address}]", f"{address}."]
    assert len({address_kind(spelling) for spelling in spellings} - {None}) == 1
    assert all(map(address_kind, spellings))
