"""Publishes a batch of events to Redis, RabbitMQ or Kafka. It returns once the broker has them."""

import asyncio
from collections.abc import Callable
from functools import partial
from string import Template
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_json

from forethought.config.settings import Settings
from forethought.config.sources import credential, read_variables
from forethought.config.team import Broker
from forethought.errors import ForethoughtError, InputError, needing
from forethought.state.event import Event
from forethought.storage.backends import connect_to_redis
from forethought.system.threads import run_in_daemon_thread

REPLY_SECONDS = 10
# Kafka takes about a megabyte. An event that a broker refused would hold up all that follow it, for good.
MOST_BYTES = 900_000
SMALL_BYTES = 10_000


async def publish(broker: Broker, settings: Settings, events: list[Event]) -> None:
    url = broker.url or await credential(settings, broker.url_variable or "")
    variables = await asyncio.to_thread(read_variables, settings)
    options = {name: Template(value).safe_substitute(variables) for name, value in broker.options.items()}
    filled = broker.model_copy(update={"url": url, "options": options})
    await run_in_daemon_thread(partial(_PUBLISHERS[broker.kind], filled, events))


def _body(event: Event) -> bytes:
    if len(whole := event.model_dump_json().encode()) <= MOST_BYTES:
        return whole
    small = {name: value for name, value in event.data.items() if len(to_json(value)) <= SMALL_BYTES}
    data = small | {"too_large": [name for name in event.data if name not in small]}
    return event.model_copy(update={"data": data}).model_dump_json().encode()


def _to_redis(broker: Broker, events: list[Event]) -> None:
    with connect_to_redis(str(broker.url)) as client, client.pipeline() as pipe:
        from redis import ResponseError

        for event in events:
            if broker.kind == "redis_streams":
                pipe.xadd(broker.topic, {"event": _body(event)})
            else:
                pipe.publish(broker.topic, _body(event))
        try:
            pipe.execute()
        except ResponseError as error:
            # What comes before the cause quotes the command, and with it the event.
            raise _refused("Redis", str(error).rpartition("caused error: ")[2]) from None


def _to_rabbitmq(broker: Broker, events: list[Event]) -> None:
    with needing("rabbitmq", "RabbitMQ"):
        import pika
        from pika.exceptions import ChannelClosedByBroker, NackError

    url = str(broker.url)
    # After a bare / ? or # in the password, its start would pass for the host and port, which pika logs.
    if not url.startswith(("amqp://", "amqps://")) or urlsplit(url).netloc.count("@") != url.count("@"):
        raise InputError("A URL of RabbitMQ is amqp://USER:PASSWORD@HOST/VHOST, with the password percent-encoded.")
    parameters = pika.URLParameters(url)
    parameters.blocked_connection_timeout = REPLY_SECONDS
    with pika.BlockingConnection(parameters) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        try:
            channel.exchange_declare(broker.topic, "topic", durable=True)
            for event in events:
                about = pika.BasicProperties("application/json", delivery_mode=2, message_id=event.id)
                channel.basic_publish(broker.topic, event.type, _body(event), about)
        except ChannelClosedByBroker as error:
            raise _refused("RabbitMQ", error.reply_text) from None
        except NackError:
            raise _refused("RabbitMQ", "a queue refused one, perhaps because it is full") from None


def _to_kafka(broker: Broker, events: list[Event]) -> None:
    with needing("kafka", "Kafka"):
        from confluent_kafka import Producer

    # Idempotence keeps the order when the client sends a batch again.
    usual = {"enable.idempotence": True, "message.timeout.ms": REPLY_SECONDS * 1000, "log_level": 0}
    producer, outcomes = Producer({"bootstrap.servers": str(broker.url), **usual, **broker.options}), list[Any]()
    for event in events:
        body, key = _body(event), event.thread_id.encode()
        producer.produce(broker.topic, body, key, on_delivery=lambda error, _: outcomes.append(error))
    unsent = producer.flush(REPLY_SECONDS + 1)
    if (error := next(filter(None, outcomes), None)) or unsent:
        raise _refused("Kafka", error.str() if error else "no reply")


def _refused(broker: str, cause: str) -> ForethoughtError:
    return ForethoughtError(f"{broker} did not take the events: {cause.rstrip('.')}.")


_PUBLISHERS: dict[str, Callable[[Broker, list[Event]], None]] = {
    "redis_streams": _to_redis,
    "redis_pubsub": _to_redis,
    "rabbitmq": _to_rabbitmq,
    "kafka": _to_kafka,
}
