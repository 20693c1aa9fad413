"""Connects to Redis, with errors that show no part of a password."""

from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from forethought.config.extras import needing
from forethought.errors import InputError
from forethought.storage.servers import CONNECT_SECONDS

if TYPE_CHECKING:
    from redis import Redis


def connect_to_redis(url: str) -> "Redis":
    with needing("redis", "Redis"):
        import redis

    with suppress(ValueError, TypeError):
        # After a bare / ? or # in the password, its start would pass for the host and port.
        if urlsplit(url).netloc.count("@") == url.count("@"):
            client = redis.Redis.from_url(url, socket_timeout=CONNECT_SECONDS)
            try:
                client.ping()
            except redis.RedisError as error:
                raise InputError(f"Redis cannot be used: {str(error).rstrip('.')}. Check its URL.") from None
            return client
    raise InputError("A URL of Redis is redis://:PASSWORD@HOST:PORT/NUMBER, with the password percent-encoded.")
