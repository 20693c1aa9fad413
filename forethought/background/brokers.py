"""Publishes a batch of events to Redis, RabbitMQ or Kafka. It returns once the broker has them."""

import asyncio
from collections.abc import Callable
from functools import partial
from string import Template
from typing import Any
from urllib.parse import urlsplit

from forethought.config.extras import needing
from forethought.config.settings import Settings
from forethought.config.team import Broker
from forethought.config.variables import read_variables
from forethought.connections.web import credential
from forethought.errors import ForethoughtError, InputError
from forethought.state.event import Event
from forethought.storage.redis_server import connect_to_redis
from forethought.tools.threads import run_in_daemon_thread

REPLY_SECONDS = 10


async def publish(broker: Broker, settings: Settings, events: list[Event]) -> None:
    url = broker.url or await credential(settings, broker.url_variable or "")
    variables = await asyncio.to_thread(read_variables, settings)
    options = {name: Template(value).safe_substitute(variables) for name, value in broker.options.items()}
    filled = broker.model_copy(update={"url": url, "options": options})
    await run_in_daemon_thread(partial(_PUBLISHERS[broker.kind], filled, events))


def _to_redis(broker: Broker, events: list[Event]) -> None:
    with connect_to_redis(str(broker.url)) as client, client.pipeline() as pipe:
        for event in events:
            if broker.kind == "redis_streams":
                pipe.xadd(broker.topic, {"event": event.model_dump_json()})
            else:
                pipe.publish(broker.topic, event.model_dump_json())
        pipe.execute()


def _to_rabbitmq(broker: Broker, events: list[Event]) -> None:
    with needing("rabbitmq", "RabbitMQ"):
        import pika

    url = str(broker.url)
    # After a bare / ? or # in the password, its start would pass for the host and port, which pika logs.
    if not url.startswith(("amqp://", "amqps://")) or urlsplit(url).netloc.count("@") != url.count("@"):
        raise InputError("A URL of RabbitMQ is amqp://USER:PASSWORD@HOST/VHOST, with the password percent-encoded.")
    parameters = pika.URLParameters(url)
    parameters.blocked_connection_timeout = REPLY_SECONDS
    with pika.BlockingConnection(parameters) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.exchange_declare(broker.topic, "topic", durable=True)
        for event in events:
            about = pika.BasicProperties("application/json", delivery_mode=2, message_id=event.id)
            channel.basic_publish(broker.topic, event.type, event.model_dump_json().encode(), about)


def _to_kafka(broker: Broker, events: list[Event]) -> None:
    with needing("kafka", "Kafka"):
        from confluent_kafka import Producer

    # Idempotence keeps the order when the client sends a batch again.
    usual = {"enable.idempotence": True, "message.timeout.ms": REPLY_SECONDS * 1000, "log_level": 0}
    producer, outcomes = Producer({"bootstrap.servers": str(broker.url), **usual, **broker.options}), list[Any]()
    for event in events:
        body, key = event.model_dump_json().encode(), event.thread_id.encode()
        producer.produce(broker.topic, body, key, on_delivery=lambda error, _: outcomes.append(error))
    unsent = producer.flush(REPLY_SECONDS + 1)
    if (error := next(filter(None, outcomes), None)) or unsent:
        raise ForethoughtError(f"Kafka did not take the events: {error.str() if error else 'no reply'}.")


_PUBLISHERS: dict[str, Callable[[Broker, list[Event]], None]] = {
    "redis_streams": _to_redis,
    "redis_pubsub": _to_redis,
    "rabbitmq": _to_rabbitmq,
    "kafka": _to_kafka,
}
