"""Each hop of a redirect is judged."""

import pytest

from tests.execution.kit import APPROVE, agent_for, plan_file, step


@pytest.fixture
def pages(service):
    hops = {"/start": "/middle", "/middle": "/inner/page?signature=1"}
    return service(lambda asked: (302, b"", {"Location": hops[asked.path]}) if asked.path in hops else (200, b"Inner."))


def policy(action, pages):
    return {"rules": [{"action": action, "args": {"url": f"{pages.url}/inner/*"}, "tool": "*"}]}


def paths(pages):
    return {asked.path.partition("?")[0] for asked in pages.requests}


@pytest.mark.parametrize("tool", ["fetch_url", "http_request"])
async def test_a_denied_address_is_not_reached_by_a_redirect(workspace, pages, tool):
    async with agent_for(workspace, policy=policy("deny", pages)) as agent:
        result = await agent.run(plan=plan_file(workspace, step("a", tool, {"url": f"{pages.url}/start"})), yes=True)
    assert (result.status, paths(pages)) == ("refused", {"/start", "/middle"})
    assert f"redirects to {pages.url}/inner/page" in result.answer


async def test_an_address_that_asks_does_so_after_a_redirect_too(workspace, pages):
    async with agent_for(workspace, policy=policy("ask", pages)) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("a", "fetch_url", {"url": f"{pages.url}/start"})))
        [ask] = (await agent.resume("t", APPROVE)).pending
        assert "/inner/page" in ask.reason and "/inner/page" not in paths(pages)
        assert "Inner." in (await agent.resume("t", APPROVE)).answer


async def test_a_permission_does_not_reach_past_its_pattern(workspace, pages):
    rules = {"rules": [{"action": "allow", "tool": "fetch_url", "args": {"url": f"{pages.url}/start"}}]}
    async with agent_for(workspace, policy=rules) as agent:
        result = await agent.run(plan=plan_file(workspace, step("a", "fetch_url", {"url": f"{pages.url}/start"})))
    assert (result.status, paths(pages)) == ("waiting", {"/start"})


async def test_an_image_is_not_fetched_from_a_denied_address(workspace, service):
    pages = service(lambda asked: (302, b"", {"Location": "/inner/a.png"}))
    options = {"policy": policy("deny", pages), "model_settings": {"vision": True}}
    async with agent_for(workspace, replies=["I cannot see it."], **options) as agent:
        await agent.run(f"What is in {pages.url}/a.png?", yes=True)
    assert paths(pages) == {"/a.png"}


async def test_a_link_that_is_another_each_time_asks_once(workspace, service):
    def reply(asked):
        return (302, b"", {"Location": f"/inner/{len(pages.requests)}"}) if asked.path == "/start" else (200, b"Inner.")

    pages = service(reply)
    async with agent_for(workspace, policy=policy("ask", pages)) as agent:
        await agent.run(thread="t", plan=plan_file(workspace, step("a", "fetch_url", {"url": f"{pages.url}/start"})))
        assert [(await agent.resume("t", APPROVE)).status for _ in range(2)] == ["waiting", "done"]
