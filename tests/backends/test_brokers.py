"""What every broker must get. Kafka is librdkafka's mock cluster, and no real one."""

import logging
import sys
from contextlib import closing

import pytest

from forethought import Agent, Event
from forethought.background import deliveries
from forethought.storage import feed
from tests.execution.processes import PATIENCE, wait_for

NOWHERE = {
    "redis_streams": "redis://:hunter2@127.0.0.1:{}",
    "redis_pubsub": "redis://:hunter2@127.0.0.1:{}",
    "rabbitmq": "amqp://ann:hunter2@127.0.0.1:{}",
    "kafka": "127.0.0.1:{}",
}


@pytest.fixture
def redis_streams(redis_url, unique):
    """Each of these gives a URL, and a function that gives the next event's JSON, or None."""
    from redis import Redis

    def take():
        for id, fields in client.xrange(unique, count=1):
            client.xdel(unique, id)
            return fields[b"event"]
        return None

    with Redis.from_url(redis_url) as client:
        yield redis_url, take


@pytest.fixture
def redis_pubsub(redis_url, unique):
    from redis import Redis

    with Redis.from_url(redis_url) as client, client.pubsub() as listener:
        listener.subscribe(unique)
        listener.get_message(timeout=PATIENCE)
        yield redis_url, lambda: (listener.get_message() or {}).get("data")


@pytest.fixture
def rabbitmq(rabbitmq_url, unique):
    import pika

    with pika.BlockingConnection(pika.URLParameters(rabbitmq_url)) as connection:
        channel = connection.channel()
        channel.exchange_declare(unique, "topic", durable=True)
        channel.queue_declare(unique, exclusive=True)
        channel.queue_bind(unique, unique, "run.*")
        yield rabbitmq_url, lambda: channel.basic_get(unique, auto_ack=True)[2]
        channel.exchange_delete(unique)


@pytest.fixture
def kafka(unique):
    from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    metadata = cluster.list_topics(unique, timeout=PATIENCE)
    url = ",".join(f"{one.host}:{one.port}" for one in metadata.brokers.values())
    with closing(Consumer({"bootstrap.servers": url, "group.id": unique, "fetch.wait.max.ms": 10})) as consumer:
        consumer.assign([TopicPartition(unique, one, OFFSET_BEGINNING) for one in metadata.topics[unique].partitions])
        yield url, lambda: None if (message := consumer.poll(0)) is None else message.value()


def received(take, count):
    bodies = []

    def has_all():
        bodies.extend(filter(None, [take()]))
        return len(bodies) == count

    wait_for(has_all)
    return list(map(Event.model_validate_json, bodies))


async def error_in_delivering(workspace, *contents):
    async with Agent(workspace=workspace) as agent:
        await agent.events.receivers()
        for data in contents:
            (await agent._core.records()).runs.announce(Event(type="run.ended", thread_id="t", run_id="r", data=data))
        await agent.events.deliver()
        [receiver] = await agent.events.receivers()
    return receiver.error


@pytest.mark.parametrize("kind", NOWHERE)
async def test_a_broker_gets_every_event_in_order_after_an_outage_and_again_after_a_lost_reply(
    kind, request, workspace, recipe, configure, unique, closed_port, monkeypatch, caplog
):
    url, take = request.getfixturevalue(kind)
    options = {"message.timeout.ms": "${PATIENCE}"} if kind == "kafka" else {}
    broker = {"kind": kind, "url_variable": "BROKER", "topic": unique, "types": ["run.*"], "options": options}
    configure(brokers={"bus": broker})
    monkeypatch.setattr(feed, "LONGEST_PAUSE", 0)
    monkeypatch.setattr(deliveries, "BATCH", 4)
    caplog.set_level(logging.DEBUG)
    publish = deliveries.publish

    async def lose_the_reply(*arguments):
        await publish(*arguments)
        monkeypatch.setattr(deliveries, "publish", publish)
        raise TimeoutError

    async with Agent(workspace=workspace) as agent:
        for _ in range(3):
            await agent.run(recipe=recipe(plan=[{"id": "now", "tool": "now"}]), thread="t")
        stored = [event async for event in agent.events.subscribe(types=["run.*"], follow=False)]

        monkeypatch.setenv("BROKER", NOWHERE[kind].format(closed_port))
        monkeypatch.setenv("PATIENCE", "100")
        await agent.events.deliver()
        [down] = await agent.events.receivers()
        assert (down.position, down.failures) == (0, 1) and "hunter2" not in down.error + caplog.text

        monkeypatch.setenv("BROKER", url)
        monkeypatch.setenv("PATIENCE", "10000")
        monkeypatch.setattr(deliveries, "publish", lose_the_reply)
        for _ in range(2):
            await agent.events.deliver()
        assert [one.error for one in await agent.events.receivers()] == [""]
    sent = [event.model_copy(update={"user": "local"}) for event in stored]
    assert len(sent) == 6 and received(take, 10) == sent[:4] + sent


@pytest.mark.parametrize(
    ("kind", "url", "lacking", "message"),
    [
        ("redis_streams", "redis://127.0.0.1:{}", "redis", "[redis]"),
        ("rabbitmq", "amqp://127.0.0.1:{}", "pika", "[rabbitmq]"),
        ("kafka", "127.0.0.1:{}", "confluent_kafka", "[kafka]"),
        ("rabbitmq", "amqp://ann:hunter2/x@127.0.0.1:{}", None, "percent-encoded"),
    ],
)
async def test_a_receiver_s_error_names_the_way_out(
    kind, url, lacking, message, workspace, configure, closed_port, monkeypatch
):
    configure(brokers={"bus": {"kind": kind, "url": url.format(closed_port)}})
    if lacking:
        monkeypatch.setitem(sys.modules, lacking, None)
    error = await error_in_delivering(workspace, {})
    assert message in error and "hunter2" not in error


async def test_an_event_that_is_too_large_for_kafka_goes_without_its_bulk(kafka, workspace, configure, unique):
    url, take = kafka
    configure(brokers={"bus": {"kind": "kafka", "url": url, "topic": unique}})
    assert await error_in_delivering(workspace, {"status": "done", "answer": "x" * 1_000_000}, {"answer": "y"}) == ""
    assert [one.data for one in received(take, 2)] == [{"status": "done", "too_large": ["answer"]}, {"answer": "y"}]


async def test_redis_s_refusal_is_told_without_the_event(redis_url, workspace, configure, unique):
    from redis import Redis

    with Redis.from_url(redis_url) as client:
        client.set(unique, "no stream")
    configure(brokers={"bus": {"kind": "redis_streams", "url": redis_url, "topic": unique}})
    error = await error_in_delivering(workspace, {})
    assert "WRONGTYPE" in error and "XADD" not in error


async def test_rabbitmq_s_refusals_are_told(rabbitmq_url, workspace, configure, unique, monkeypatch):
    import pika

    monkeypatch.setattr(feed, "LONGEST_PAUSE", 0)
    configure(brokers={"bus": {"kind": "rabbitmq", "url": rabbitmq_url, "topic": unique}})
    with pika.BlockingConnection(pika.URLParameters(rabbitmq_url)) as connection:
        channel = connection.channel()
        channel.exchange_declare(unique, "fanout")
        assert "inequivalent arg" in await error_in_delivering(workspace, {})
        channel.exchange_delete(unique)
        channel.exchange_declare(unique, "topic", durable=True)
        channel.queue_declare(unique, exclusive=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
        channel.queue_bind(unique, unique, "#")
        assert "full" in await error_in_delivering(workspace, {})
        channel.exchange_delete(unique)
