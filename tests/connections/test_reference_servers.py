"""MCP's own reference servers, from npm."""

import io
import json
import shlex
import shutil
import subprocess

import pytest
from PIL import Image

from forethought import Agent, Decision, InputError, ScriptedModel
from tests.execution.kit import APPROVE, REJECT, agent_for, call, calls, offered, pending, plan_file, step, step_of
from tests.models.stub import Stub

VERSION = "2026.8.31"


@pytest.fixture(scope="module")
def entry_of(tmp_path_factory):
    folder, packages = tmp_path_factory.mktemp("npm"), "@modelcontextprotocol/server-"
    fetch = ["npm", "install", "--prefix", folder, "--prefer-offline", "--no-audit", "--no-fund"]
    fetch += [f"{packages}{name}@{VERSION}" for name in ("filesystem", "everything")]
    if not shutil.which("npm") or subprocess.run(fetch, capture_output=True).returncode:
        pytest.skip("needs npm, and MCP's reference servers from its registry")

    def entry_of(name, *args, trusted=True):
        script = f"{folder}/node_modules/{packages}{name}/dist/index.js"
        return {"command": "node", "args": [script, *args], "trusted": trusted}

    return entry_of


def answering(text):
    return Decision(action="answer", text=text)


async def test_the_filesystem_server_keeps_to_its_folder_and_is_gated(workspace, tmp_path, entry_of):
    (config := workspace / "servers.json").write_text(
        json.dumps({"mcpServers": {"files": entry_of("filesystem", ".")}})
    )
    (workspace / "a.json").write_text('{"city":   "Ghent"}')
    (tmp_path / "outside.txt").write_text("No")
    steps = [
        step("read", "read_text_file", {"path": str(workspace / "a.json")}),
        step("copy", "files_write_file", {"path": str(workspace / "b.txt"), "content": "${read.content}"}),
        step("ours", "read_file", {"path": "b.txt"}, after=["copy"]),
    ]
    async with Agent(workspace=workspace, mcp_servers=config) as agent:
        assert pending(await agent.run(plan=plan_file(workspace, *steps), thread="t")) == {"copy": "approval"}
        assert "denied" in (await call(agent, "read_text_file", path=str(tmp_path / "outside.txt"))).error.lower()
        assert (await call(agent, "write_file", path="servers.json", content="{}")).status == "denied"
    async with Agent() as other:
        assert step_of(await other.resume("t", APPROVE), "ours").result["text"] == '{"city":   "Ghent"}'


@pytest.mark.parametrize("told", ["nothing", "in its arguments", "through a script", "as roots"])
async def test_the_workspace_is_the_root_but_never_replaces_a_servers_own_folders(workspace, tmp_path, entry_of, told):
    (other := tmp_path / "other").mkdir()
    script = shlex.join(["exec", "node", *entry_of("filesystem", str(other))["args"]])
    entries = {
        "nothing": entry_of("filesystem"),
        "in its arguments": entry_of("filesystem", str(other)),
        "through a script": {"command": "sh", "args": ["-c", script], "trusted": True},
        "as roots": entry_of("filesystem") | {"roots": ["../other"]},
    }
    async with Agent(workspace=workspace, mcp_servers={"f": entries[told]}) as agent:
        await agent.run(plan=plan_file(workspace, step("it", "list_allowed_directories", until="'/' in ${it.content}")))
        allowed = (await call(agent, "list_allowed_directories")).result["content"]
    assert allowed.split()[2:] == [str(workspace if told == "nothing" else other)]


async def test_any_other_server_is_told_of_the_workspace(workspace, entry_of):
    async with Agent(workspace=workspace, mcp_servers={"all": entry_of("everything", "stdio")}) as agent:
        assert workspace.as_uri() in (await call(agent, "get-roots-list")).result


async def test_a_step_can_refer_into_json_that_came_as_text(workspace, entry_of):
    (workspace / "only.txt").write_text("Ghent")
    steps = [
        step("tree", "directory_tree", {"path": str(workspace)}),
        step("each", "read_file", {"path": "${item.name}"}, for_each="${tree.content[*]}"),
    ]
    async with Agent(workspace=workspace, mcp_servers={"f": entry_of("filesystem", ".")}) as agent:
        result = await agent.run(plan=plan_file(workspace, *steps))
    assert [one["text"] for one in step_of(result, "each").result] == ["Ghent"] and result.notes == []


async def test_an_image_reaches_the_model_as_an_image_and_not_as_text(workspace, entry_of, monkeypatch):
    Image.effect_noise((200, 200), 80).save(picture := io.BytesIO(), "PNG")
    (workspace / "noise.png").write_bytes(picture.getvalue())
    with Stub([calls(("read_media_file", {"path": str(workspace / "noise.png")})), "Noise.", "Grey."]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        options = {"mcp_servers": {"f": entry_of("filesystem", ".")}, "memory": False}
        async with Agent(
            "openai:stub", [], workspace, model_settings={"vision": True, "context_tokens": 50_000}, **options
        ) as agent:
            result = await agent.run("What is in the picture?", "t")
            await agent.run("And its colour?", "t")
    assert len(json.dumps(result.plan.steps[0].result)) < 300
    for request in stub.requests[1:]:
        [url] = [
            b["image_url"]["url"]
            for m in request["messages"]
            if isinstance(m["content"], list)
            for b in m["content"]
            if "image_url" in b
        ]
        assert len(url) > len(picture.getvalue())


async def test_instructions_resources_and_progress_are_used(workspace, entry_of):
    model = ScriptedModel(
        [
            calls(("all_list_resources", {}), ("trigger-long-running-operation", {"duration": 0.2, "steps": 2})),
            calls(*(("all_read_resource", {"uri": f"demo://resource/dynamic/{kind}/7"}) for kind in ("text", "blob"))),
            "Done.",
        ]
    )
    events = []
    async with agent_for(workspace, replies=model, mcp_servers={"all": entry_of("everything")}) as agent:
        listing, _, text, blob = (await agent.run("Look around", on_event=events.append, yes=True)).plan.steps
    assert 'The server "all" describes its tools so' in model.prompts[0] and "Everything Server" in model.prompts[0]
    assert "echo" in offered(model.prompts[0]) and "simulate-research-query" not in offered(model.prompts[0])
    assert listing.result["resources"] and "demo://resource/dynamic/text/{resourceId}" in str(
        listing.result["templates"]
    )
    assert text.result.startswith("Resource 7") and blob.result.startswith("Resource 7")
    assert [(e.data["done"], e.data["total"]) for e in events if e.type == "tool.progress"][:1] == [(1, 2)]


@pytest.mark.parametrize("trusted", [True, False])
async def test_a_prompt_is_a_command_and_as_trusted_as_its_server(workspace, entry_of, trusted):
    model = ScriptedModel([calls(("write_file", {"path": "a", "content": "Sunny"})), "Sunny."])
    options = {"policy": {"rules": [{"tool": "write_file", "action": "allow"}]}, "memory": False}
    async with agent_for(
        workspace, replies=model, mcp_servers={"all": entry_of("everything", trusted=trusted)}, **options
    ) as agent:
        assert "/all:args-prompt city=... [state=...]" in await agent.command("/prompts")
        for wrong, cause in (("/all:args-prompt", "Write: /all:args-prompt city"), ("/all:arg-prompt", "Did you mean")):
            with pytest.raises(InputError, match=cause):
                await agent.run(wrong)
        result = await agent.run('/all:args-prompt state=Texas "El Paso"')
    assert "El Paso, Texas" in model.prompts[0] and result.status == ("done" if trusted else "waiting")


async def test_a_servers_form_is_a_question_to_the_user(workspace, entry_of):
    file = plan_file(workspace, step("ask", "trigger-elicitation-request"))
    async with Agent(workspace=workspace, mcp_servers={"all": entry_of("everything")}) as agent:
        [question] = (await agent.run(plan=file, thread="t", yes=True)).pending
        assert question.kind == "question" and '"all" asks' in question.reason and "- name (text)" in question.reason
        assert "hero-1 for Superman" in question.reason and "by default 42" in question.reason
        [again] = (await agent.resume("t", answering("name: Ann, integer: 1000"))).pending
        assert again.reason.startswith("That does not fit: $.integer")
        answer = (await agent.resume("t", answering("name: 007, integer: 7, check: yes"))).answer
        assert all(said in answer for said in ('"name": "007"', '"integer": 7', '"check": true'))
        await agent.run(plan=file, thread="no", yes=True)
        assert "declined" in (await agent.resume("no", REJECT)).answer
