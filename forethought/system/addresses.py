"""Reads a URL, and tells which network its host belongs to, as far as its spelling shows."""

import socket
import unicodedata
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from httpx import URL


AddressKind = Literal["public", "private", "link_local"]

# Cloud metadata services that lie outside the link-local ranges.
METADATA_ADDRESSES = ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254")
LOCAL_NAMES = ("localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback")
# IPv6 ranges whose last 32 bits are an IPv4 address: mapped, translated, compatible and NAT64.
IPV4_CARRIERS = ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")


def address_kind(host: str) -> AddressKind | None:
    """The kind of an IP address in any spelling, or of a localhost name. None for a name that needs DNS."""
    name = unicodedata.normalize("NFKC", host).replace("\N{IDEOGRAPHIC FULL STOP}", ".").lower().strip("[]").rstrip(".")
    if name in LOCAL_NAMES or name.endswith(".localhost"):
        return "private"
    address = _parse(name)
    if address is None:
        return None
    if address.is_link_local or str(address) in METADATA_ADDRESSES:
        return "link_local"
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_public = address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)
    return "public" if is_public else "private"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _parse(name: str) -> IPv4Address | IPv6Address | None:
    try:
        # inet_aton reads the spellings that resolvers accept too: 127.1, 0x7f000001, 2130706433.
        address = ip_address(name.partition("%")[0] if ":" in name else socket.inet_aton(name))
    except (OSError, ValueError):
        return None
    if isinstance(address, IPv4Address):
        return address
    if any(address in ip_network(carrier) for carrier in IPV4_CARRIERS):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def parse_url(text: str) -> "URL | None":
    """Read by the client that will fetch it, so that the two agree on the host."""
    import httpx

    try:
        url = httpx.URL(text.strip())
        return url if url.host else None
    except (httpx.InvalidURL, ValueError):
        return None


def origin_of(text: str) -> str | None:
    url = parse_url(text)
    return f"{url.scheme}://{url.netloc.decode()}" if url else None
