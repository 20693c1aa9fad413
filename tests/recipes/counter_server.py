"""An MCP server with no imports to wait for. Its one tool says how often it has been called."""

import json
import os
import sys
from pathlib import Path

Path("started").touch()
calls = 0
for line in sys.stdin:
    message = json.loads(line)
    calls += message["method"] == "tools/call"
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "counter", "version": "1"},
        },
        "ping": {},
        "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"{calls} {os.environ.get('SHOP_CODE', '')}".strip()}]},
    }
    if "id" in message:
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        reply = {"result": results[message["method"]]} if message["method"] in results else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
