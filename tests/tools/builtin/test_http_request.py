import json
from urllib.parse import parse_qs, urlsplit

import pytest

from forethought import Agent, ScriptedModel
from tests.execution.kit import ALLOW, agent_for, answer, call, offered, pending, plan_file, step

KEY = "an unusual value"


async def test_a_request_asks_first_and_allowing_it_covers_one_site(workspace, service):
    site, other = service(lambda request: (201, {"id": 7}, {"Set-Cookie": "s=1"})), service()
    post = {"url": f"{site.url}/a", "method": "POST", "headers": {"X-Count": 2}, "body": {"name": "Zoë"}}
    async with Agent(workspace=workspace) as agent:
        assert pending(await agent.run(plan=plan_file(workspace, step("a", "http_request", post)), thread="t"))
        result = (await agent.resume("t", ALLOW)).plan.steps[0].result
        steps = [
            step(id, "http_request", {"url": f"{server.url}/b"}) for id, server in (("same", site), ("other", other))
        ]
        assert pending(await agent.run(plan=plan_file(workspace, *steps), thread="t")) == {"other": "approval"}
    sent = site.requests[0]
    assert (sent.method, sent.headers["X-Count"], json.loads(sent.body)) == ("POST", "2", {"name": "Zoë"})
    assert (result["status"], result["json"], "set-cookie" in result["headers"]) == (201, {"id": 7}, False)


async def test_a_secret_goes_to_its_host_alone_and_does_not_come_back(workspace, service, configure, monkeypatch):
    other = service()
    site = service(lambda r: (302, {}, {"Location": other.url}) if r.path == "/away" else (200, dict(r.headers)))
    configure(secrets={"shop": {"variable": "SHOP", "host": site.url}})
    monkeypatch.setenv("SHOP", KEY)
    async with Agent(workspace=workspace) as agent:
        done = await call(agent, "http_request", url=site.url, secret="shop", headers={"authorization": "mine"})
        assert site.requests[0].headers.get_all("Authorization") == [f"Bearer {KEY}"]
        assert KEY not in json.dumps(done.result) and "[masked]" in done.result["text"]
        for url in (other.url, f"{site.url}@{other.url[7:]}", f"{site.url}/away"):
            assert (await call(agent, "http_request", url=url, secret="shop")).status == "denied"
        assert (await call(agent, "http_request", url=site.url, headers={"A": "b\r\nC: d"})).status == "failed"
    assert not other.requests and len(site.requests) == 2


HITS = [{"title": f"T{n}", "url": f"https://example.com/{n}", "content": "a & b"} for n in range(9)]
BRAVE = {"web": {"results": [hit | {"content": None, "description": "<strong>a</strong> &amp; b"} for hit in HITS]}}


@pytest.mark.parametrize(
    ("provider", "reply", "header"),
    [
        ("searxng", {"results": HITS}, None),
        ("brave", BRAVE, "X-Subscription-Token"),
        ("tavily", {"results": HITS}, "Authorization"),
    ],
)
async def test_a_search_runs_unasked_and_gives_the_count_asked_for(
    workspace, service, configure, monkeypatch, provider, reply, header
):
    server = service(lambda request: (200, reply))
    configure(search={"provider": provider, "url": server.url})
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    async with Agent(workspace=workspace) as agent:
        result = await agent.run(plan=plan_file(workspace, step("s", "web_search", {"query": "a&b=c", "count": 2})))
    found = result.plan.steps[0].result["results"]
    assert found == [{"title": f"T{n}", "url": f"https://example.com/{n}", "snippet": "a & b"} for n in range(2)]
    [sent] = server.requests
    assert (json.loads(sent.body)["query"] if sent.body else parse_qs(urlsplit(sent.path).query)["q"][0]) == "a&b=c"
    assert sent.headers[header].endswith(KEY) if header else KEY not in str(sent.headers)


async def test_http_request_is_on_offer_and_web_search_is_not_without_a_provider(workspace):
    model = ScriptedModel([answer("Hello.")])
    async with agent_for(workspace, replies=model) as agent:
        await agent.run("Hello")
    assert "http_request" in offered(model.prompts[0]) and "web_search" not in offered(model.prompts[0])
