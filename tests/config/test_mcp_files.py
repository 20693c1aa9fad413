"""Other clients' config files, as those clients save them."""

import json

import pytest

from forethought import Agent, InputError
from forethought.config.mcp_files import read_servers
from forethought.config.sources import read_variables

VS_CODE = """{
  // Asked for on first use. See https://example.test/a//b
  "inputs": [{"id": "shop-key", "type": "promptString", "password": true}, {"id": "region", "default": "eu"},],
  "servers": {
    "local": {"type": "stdio", "command": "run", "args": ["${workspaceFolder}${/}db", "a, ]"], /* mine */
              "env": {"REGION": "${input:region}", "DEBUG": true, "GONE": null}, "envFile": "${workspaceFolder}/.keys"},
    "remote": {"type": "http", "url": "https://shop.test/mcp", "headers": {"X-Key": "${input:shop-key}"}},
  },
}"""
LOCAL = {"command": "run", "env": {"REGION": "eu", "DEBUG": "true", "FROM_FILE": "1"}}
REMOTE = {"url": "https://shop.test/mcp", "headers": {"X-Key": "${env:SHOP_KEY}"}}
FILES = {
    "vs code": VS_CODE,
    "vs code's settings": f'{{"editor.tabSize": 2, "mcp": {VS_CODE}}}',
    "cursor": {"mcpServers": {"local": LOCAL | {"args": ["${workspaceFolder}/db", "a, ]"]}, "remote": REMOTE}},
    "claude code": {
        "numStartups": 4,
        "mcpServers": {"remote": REMOTE | {"type": "http", "headers": {"X-Key": "${SHOP_KEY}"}}},
        "projects": {
            "HERE": {"mcpServers": {"local": LOCAL | {"args": ["${CLAUDE_PROJECT_DIR}/db", "a, ]"]}}},
            "/elsewhere": {"mcpServers": {"other": LOCAL}},
        },
    },
    "opencode": {
        "$schema": "https://opencode.ai/config.json",
        "mcp": {
            "local": {"type": "local", "command": ["run", "HERE/db", "a, ]"], "enabled": True, "timeout": 5000}
            | {"environment": LOCAL["env"] | {"REGION": "{file:region.txt}"}},
            "remote": REMOTE | {"type": "remote", "oauth": False, "headers": {"X-Key": "{env:SHOP_KEY}"}},
            "off": {"enabled": False},
        },
    },
}


@pytest.fixture
def servers_in(workspace, monkeypatch):
    for name, value in {"SHOP_KEY": "the-key", "INPUT_SHOP_KEY": "the-key", "REGION": "not meant"}.items():
        monkeypatch.setenv(name, value)
    (workspace / ".keys").write_text("FROM_FILE=1\nREGION=us\n")
    (workspace / "region.txt").write_text("eu\n")

    def servers_in(content):
        text = content if isinstance(content, str) else json.dumps(content)
        (file := workspace / "mcp.json").write_text(text.replace("HERE", str(workspace)))
        settings = Agent(workspace=workspace).settings
        found = read_servers(settings, [str(file)], with_usual=False)
        return {
            name: one.filled(read_variables(settings), workspace) for name, one in found.items() if not one.disabled
        }

    return servers_in


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_each_clients_file_gives_the_same_servers(servers_in, workspace, content):
    servers = servers_in(content)
    local, remote = servers.pop("local"), servers.pop("remote")
    assert (local.command, local.args, local.env) == ("run", [f"{workspace}/db", "a, ]"], LOCAL["env"])
    assert (remote.url, remote.headers, remote.oauth, servers) == (REMOTE["url"], {"X-Key": "the-key"}, None, {})


@pytest.mark.parametrize(
    "login",
    [
        {"auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "${env:SHOP_KEY}", "scopes": ["read", "write"]}},
        {"oauth": {"clientId": "me", "clientSecret": "${SHOP_KEY}", "scope": "read write"}},
    ],
)
def test_an_oauth_client_is_read_in_either_form(servers_in, login):
    client = servers_in({"mcpServers": {"x": REMOTE | login}})["x"].oauth
    assert (client.client_id, client.client_secret, client.scopes) == ("me", "the-key", ["read", "write"])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"headers": {"X-Key": "${input:other-key}"}}, "The variable INPUT_OTHER_KEY is not set"),
        ({"headers": {"X-Key": "${env:MY-KEY}"}}, "Only an editor knows"),
        ({"headers": {"X-Key": "${command:pick}"}}, r"Only an editor knows \$\{command:pick\}"),
        ({"envFile": "gone.env"}, "gone.env does not exist"),
    ],
)
def test_a_placeholder_is_never_sent_as_a_value(servers_in, entry, cause):
    with pytest.raises(InputError, match=cause):
        servers_in({"servers": {"x": REMOTE | entry}})
