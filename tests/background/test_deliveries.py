import base64
import json
import threading

from standardwebhooks import Webhook

from forethought import Agent, Decision, ScriptedModel
from forethought.storage import feed
from tests.background.conftest import until, working
from tests.recipes.test_running import shell
from tests.recipes.test_subtasks import call, subs

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes of test secret!").decode()


async def got(server):
    return [json.loads(request.body) for request in server.requests]


async def test_a_webhook_gets_every_event_in_order_and_signed_beside_a_dead_one(
    recipe, workspace, configure, service, monkeypatch
):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setattr(feed, "LONGEST_PAUSE", 0.05)
    answers, over = iter([200, 500, 503]), threading.Event()
    flaky, dead = service(lambda request: (next(answers, 200), b"")), service(lambda request: over.wait(60) and None)
    hooks = {
        name: {"url": server.url, "secret_variable": "HOOK_SECRET", "types": ["run.*"]}
        for name, server in [("dead", dead), ("flaky", flaky)]
    }
    configure(webhooks=hooks, events={"retention_days": 1e-9})
    async with Agent(workspace=workspace) as agent:
        await agent.run(recipe=recipe(plan=[call("now")]), thread="before")
        await agent.threads.fork("before")
        async with working(agent):
            await until(lambda: got(dead))
            assert (await agent.run(recipe=workspace / "recipe.yaml", thread="during")).status == "done"
            bodies = await until(lambda: got(flaky), lambda found: len(found) == 6)
            await until(
                agent.events.receivers, lambda found: max(one.position for one in found) >= bodies[-1]["offset"]
            )
        over.set()
        assert await agent.events.prune() == 0
    expected = [("before", "started"), *[("before", "ended")] * 3, ("during", "started"), ("during", "ended")]
    assert [(body["thread_id"], body["type"][4:]) for body in bodies] == expected
    for request in flaky.requests:
        assert Webhook(SECRET).verify(request.body, dict(request.headers))["id"] == request.headers["webhook-id"]


async def test_a_receiver_s_trouble_is_shown_without_its_address(recipe, workspace, configure, service, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "not base64!")
    server = service()
    configure(
        webhooks={"a": {"url": server.url, "secret_variable": "HOOK_SECRET"}},
        notifications={"b": {"url": "nonsense://token"}},
    )
    async with Agent(workspace=workspace) as agent:
        await agent.run(recipe=recipe(plan=[call("now")]))
        await agent.events.deliver()
        errors = " ".join(one.error for one in await agent.events.receivers())
    assert "should be base64" in errors and "Apprise does not know" in errors and "token" not in errors
    assert server.requests == []


async def test_a_person_is_told_when_a_run_waits_ends_or_fails(recipe, workspace, configure, service):
    chat = service()
    configure(notifications={"me": {"url": chat.url.replace("http", "json")}}, app_url="https://agent.example/")
    recipe("child.yaml", plan=[shell("a", "true")])
    async with Agent(ScriptedModel([]), workspace=workspace) as agent:
        await agent.run(recipe=recipe(plan=[call("child")], sub_recipes=subs("child")), thread="t 1")
        await agent.events.deliver()
        await agent.resume("t 1", Decision(action="approve"))
        await agent.schedules.add("s", recipe=recipe(plan=[shell("a", "false")]), every="1d", yes=True, retries=0)
        await agent.schedules.run_now("s")
        await agent.events.deliver()
    waits, done, failed = await got(chat)
    assert [one["title"] for one in (waits, done, failed)] == ["Waiting for you: A test", "Done: A test", "s failed"]
    assert "https://agent.example/?thread=t+1" in waits["message"] and "exit code 1" in failed["message"]
    assert "forethought resume 't 1' --approve --step child:a" in waits["message"]
