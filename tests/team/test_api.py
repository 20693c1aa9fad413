import asyncio
import json
from itertools import count

import pytest

from tests.execution.kit import Bank, answer, plan, step, until

PAY = plan(("p", "pay", {"to": "Ghent"}))


async def read_events(client, until_type=None, **options):
    found, fields = [], {}
    async with client.stream("GET", "/v1/events", **options) as reply:
        assert reply.status_code == 200
        async for line in reply.aiter_lines():
            if line:
                name, _, fields[name] = line.partition(": ")
                continue
            event = json.loads(fields["data"])
            assert (fields["id"], fields["event"]) == (str(event["offset"]), event["type"])
            found.append(event)
            if event["type"] == until_type:
                break
    return found


async def test_a_run_waits_is_approved_and_its_thread_goes_on(serve):
    bank = Bank()
    ann = (await serve([PAY, "It is paid.", answer("You are welcome.")], bank.tools)).client("ann")
    waiting = await ann.run("Pay Ghent.")
    thread = f"/v1/threads/{waiting['thread_id']}"
    assert [run["run_id"] for run in (await ann.get("/v1/approvals")).json()] == [waiting["run_id"]]
    assert (await ann.post("/v1/runs", json={"request": "Hi", "thread_id": waiting["thread_id"]})).status_code == 409
    done = (await ann.decide(waiting, "approve", args={"amount": 7})).json()
    assert (done["status"], done["answer"], bank.paid) == ("done", "It is paid.", ["Ghent"])
    assert done["plan"]["steps"][0]["result"] == "paid 7 to Ghent"
    assert (await ann.run("Thanks", thread_id=waiting["thread_id"]))["turn"] == 2
    assert [run["status"] for run in (await ann.get(f"{thread}/runs")).json()] == ["done", "done"]
    assert "tool.call" in {event["type"] for event in (await ann.get(f"{thread}/trace?turn=1")).json()}

    await ann.put(f"{thread}/feedback?turn=1", json={"rating": "up"})
    assert [(one["turn"], one["rating"]) for one in (await ann.get("/v1/feedback")).json()] == [(1, "up")]
    await ann.patch(thread, json={"title": "Rent"})
    fork = (await ann.post(f"{thread}/fork?turn=1")).json()
    assert (await ann.delete(thread)).status_code == 204
    assert [(one["thread_id"], one["title"]) for one in (await ann.get("/v1/threads")).json()] == [
        (fork["thread_id"], "Fork of Rent")
    ]


async def test_an_approval_that_is_sent_twice_does_not_settle_the_doubt_that_followed(serve):
    bank = Bank(TimeoutError())
    ann = (await serve([PAY, "It is paid."], bank.tools)).client("ann")
    waiting = await ann.run("Pay Ghent.")
    doubted = (await ann.decide(waiting, "approve")).json()
    assert [ask["kind"] for ask in doubted["pending"]] == ["in_doubt"]
    assert (await ann.decide(waiting, "approve")).status_code == 422
    assert (await ann.decide(doubted | {"as_of": None}, "approve")).status_code == 422
    assert (await ann.decide(doubted, "answer", text="paid")).json()["status"] == "done"
    assert bank.paid == ["Ghent"]


async def test_a_repeated_idempotency_key_starts_no_second_run(serve):
    served = await serve([answer("Hello."), answer("Hello.")])
    ann, bob = served.client("ann"), served.client("bob")

    def send(client, request="Hi"):
        return client.post("/v1/runs?wait=60", json={"request": request}, headers={"Idempotency-Key": "k"})

    replies = [*await asyncio.gather(*(send(ann) for _ in range(5))), await send(ann)]
    assert len({(reply.json()["run_id"], reply.json()["answer"]) for reply in replies}) == 1
    assert len((await ann.get("/v1/threads")).json()) == 1
    assert "another request" in (await send(ann, "Bye")).json()["detail"]
    assert (await send(bob)).json()["run_id"] != replies[0].json()["run_id"]


async def test_a_run_is_cancelled_while_it_works_and_while_it_is_queued(serve, home):
    bank = Bank("hang")
    home.mkdir()
    (home / "policy.yaml").write_text("rules: [{action: allow, tool: pay}]")
    ann = (await serve([PAY], bank.tools, pool={"runs": 1, "drain_seconds": 0})).client("ann")
    working = await ann.post("/v1/runs", json={"request": "Pay Ghent."})
    await until(lambda: bank.paid)
    queued = await ann.post("/v1/runs", json={"request": "Pay Liege."})
    assert "forethought_runs_queued 1.0" in (await ann.get("/metrics")).text
    for started in (queued, working):
        assert started.status_code == 202
        assert (await ann.post(f"/v1/threads/{started.json()['thread_id']}/cancel")).json()["status"] == "cancelled"
    assert bank.paid == ["Ghent"]


async def test_events_are_live_and_resume_from_the_last_id(serve):
    ann = (await serve([answer("Hello.")])).client("ann")
    live = asyncio.create_task(read_events(ann, "run.ended"))
    await ann.run("Hi")
    first = await live
    stored = await read_events(ann, params={"follow": False})
    assert first == stored[: len(first)] and first[0]["type"] == "run.started"
    resumed = await read_events(
        ann, params={"follow": False, "after": 1}, headers={"Last-Event-ID": str(first[2]["offset"])}
    )
    assert resumed[: len(stored) - 3] == stored[3:]
    only = await read_events(ann, params={"follow": False, "types": "run.*", "thread_id": first[0]["thread_id"]})
    assert [event["type"] for event in only] == ["run.started", "run.ended"]
    assert "run.ended" in (await ann.get("/v1/events?types=run.endd")).json()["detail"]


async def test_memory(serve):
    ann = (await serve()).client("ann")
    added = (await ann.post("/v1/memories", json={"text": "Deliveries to Ghent go by rail."})).json()
    assert [hit["id"] for hit in (await ann.get("/v1/memories/search?query=Ghent")).json()] == [added["id"]]
    await ann.delete(f"/v1/memories/{added['id']}")
    assert (await ann.get("/v1/memories")).json() == []


async def test_a_recipe_runs_by_its_name_and_on_a_schedule(serve, operators_recipe):
    number = {"key": "n", "input_type": "number", "requirement": "required", "description": "A number"}
    operators_recipe("double", parameters=[number], plan=[step("s", "calculate", {"expression": "2 * ${params.n}"})])
    ann = (await serve()).client("ann")
    [listed] = (await ann.get("/v1/recipes")).json()
    assert (listed["name"], listed["parameters"][0]["key"]) == ("double", "n")
    assert "42" in (await ann.run(recipe="double", params={"n": 21}))["answer"]

    added = await ann.post("/v1/schedules", json={"name": "s", "recipe": "double", "params": {"n": 4}, "every": "1h"})
    assert (added.json()["recipe"], added.json()["every"]) == ("double", 3600)
    await ann.patch("/v1/schedules/s", json={"every": 1})
    async with asyncio.timeout(60):
        while not (
            done := [one for one in (await ann.get("/v1/schedules/s/history")).json() if one["status"] == "done"]
        ):
            await asyncio.sleep(0.2)
    assert "8" in done[0]["detail"]
    assert (await ann.post("/v1/schedules/s/pause")).json()["next_due"] is None
    assert (await ann.post("/v1/schedules/s/resume")).json()["next_due"]
    await ann.delete("/v1/schedules/s")
    assert (await ann.get("/v1/schedules")).json() == []


async def test_a_request_past_the_size_limit_is_refused_whether_or_not_it_gives_its_length(serve):
    ann = (await serve(team={"request_bytes": 100})).client("ann")

    async def chunks():
        for _ in range(20):
            yield b" " * 10

    for path in ("/v1/runs", "/mcp", "/a2a"):
        assert (await ann.post(path, json={"request": "x" * 100})).status_code == 413
    assert (
        await ann.post("/v1/runs", content=chunks(), headers={"Content-Type": "application/json"})
    ).status_code == 413


async def test_one_member_s_rate_holds_up_no_other(serve):
    served = await serve(team={"requests_per_minute": 3})
    ann = served.client("ann")
    replies = [await ann.get("/v1/threads") for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    assert (await served.client("bob").get("/v1/threads")).status_code == 200


async def test_quotas_of_runs_schedules_and_streams(serve):
    served = await serve(works=False, team={"running": 2, "schedules": 2, "streams": 1})
    ann, names = served.client("ann"), count()
    for path, fields in [("/v1/runs", dict), ("/v1/schedules", lambda: {"name": f"s{next(names)}", "every": "1d"})]:
        replies = await asyncio.gather(*(ann.post(path, json={"request": "Hi", **fields()}) for _ in range(5)))
        assert [reply.status_code for reply in replies].count(429) == 3
    async with ann.stream("GET", "/v1/events"):
        assert (await ann.get("/v1/events?follow=false")).status_code == 429
    async with asyncio.timeout(60):
        while (await ann.get("/v1/events?follow=false")).status_code != 200:
            await asyncio.sleep(0.05)


def spending_of(team):
    with team.database.read() as connection:
        return connection.exec_driver_sql("SELECT * FROM spending").all()


async def test_the_quota_of_tokens_outlives_a_deleted_thread(serve):
    served = await serve([answer("Hello."), answer("Hello.")], team={"tokens_per_day": 1})
    ann = served.client("ann")
    await ann.run("Hi")
    await until(lambda: spending_of(served.team))
    await ann.delete(f"/v1/threads/{(await ann.get('/v1/threads')).json()[0]['thread_id']}")
    refused = await ann.post("/v1/runs", json={"request": "Hi"})
    assert refused.status_code == 429 and "tokens" in refused.text
    assert (await served.client("bob").run("Hi"))["status"] == "done"


@pytest.mark.parametrize("text", ["a\0b", "\ud800"])
async def test_text_that_a_database_cannot_hold_is_no_server_error(postgres_url, serve, text):
    ann = (await serve([answer("Hello.")] * 3, database_url=postgres_url)).client("ann")
    thread = f"/v1/threads/{(await ann.run('Hi'))['thread_id']}"
    bodies = [
        ("POST", "/v1/runs?wait=60", {"request": text}),
        ("POST", "/v1/runs?wait=60", {"request": "Hi", "params": {text: [text]}}),
        ("POST", "/v1/runs", {"recipe": text}),
        ("POST", "/v1/runs", {"request": "Hi", "thread_id": text}),
        ("POST", "/v1/runs", {text: 1}),
        ("POST", "/v1/runs?wait=60", {"request": "Hi", "params": {"deep": json.loads("[" * 220 + "]" * 220)}}),
        ("PATCH", thread, {"title": text}),
        ("PUT", f"{thread}/feedback", {"correction": text}),
        ("POST", f"{thread}/resume", {"decisions": [{"step": text, "action": "answer", "text": text}], "as_of": 1}),
        ("POST", "/v1/memories", {"text": text}),
        ("POST", "/v1/schedules", {"name": "s", "request": text, "every": 99, "params": {"a": text}}),
        ("POST", "/v1/schedules", {"name": "t", "request": "Hi", "cron": text, "timezone": text}),
    ]
    for method, path, body in bodies:
        reply = await ann.request(method, path, content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert reply.status_code < 500, (path, body)
    for path in ("/v1/threads", "/v1/schedules", "/v1/memories", "/v1/feedback"):
        assert (await ann.get(path)).status_code == 200
