import json

from tests.connections.test_mcp import SHOP
from tests.execution.kit import plan_file, step


def test_an_api_and_an_mcp_server_in_one_plan(forethought, workspace, service):
    pets = service(lambda request: (200, {"age": 4}))
    paths = {"/pet": {"get": {"operationId": "getPet", "summary": "A pet."}, "delete": {}}}
    (workspace / "pets.json").write_text(json.dumps({"openapi": "3.0.3", "paths": paths}))
    (workspace / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": SHOP, "off": {"command": "false"}}}))

    imported = json.loads(forethought("tools", "import", "pets.json", "--base-url", pets.url, "--json").stdout)
    assert [(one["name"], one["description"], one["effect"]) for one in imported] == [
        ("getPet", "A pet.", "read"),
        ("delete_pet", "DELETE /pet", "external"),
    ]
    assert forethought("tools", "approve", "getPets").returncode == 2
    assert json.loads(forethought("tools", "approve", "getPet", "--json").stdout)[0]["status"] == "approved"
    listed = [one["name"] for one in json.loads(forethought("tools", "list", "--json").stdout)]
    assert "getPet" in listed and "delete_pet" not in listed

    file = plan_file(workspace, step("pet", "getPet"), step("twice", "double", {"number": "${pet.age}"}))
    done = forethought("run", "--plan", file, "--mcp-config", "mcp.json")
    assert (done.returncode, done.stdout) == (0, "8\n")
    assert 'The MCP server "off" did not start' in done.stderr
