"""What a team's workers call: a stub model that only waits, and a shop that counts every order it gets."""

import asyncio
import json
import re
from collections import Counter

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from forethought import ScriptedModel

# The shop commits first and replies later, so that a kill can fall between the two.
REPLY_SECONDS = 0.05

TOOLS = '''
import httpx

client = httpx.Client(base_url="{url}", timeout=60)


def order(ticket: str) -> str:
    """Place an order."""
    return client.post(f"/orders/{{ticket}}").raise_for_status().text
'''


class Outside:
    """For "Order A." the model plans one order, and for "Order A and B." a sub-task for each."""

    def __init__(self, model_seconds: float) -> None:
        self.model_seconds = model_seconds
        self.orders: Counter[str] = Counter()
        self.calls_under_way = self.most_calls_at_once = 0
        routes = {"/v1/chat/completions": self._complete, "/orders/{ticket}": self._order}
        self.app = Starlette(routes=[Route(path, reply, methods=["POST"]) for path, reply in routes.items()])

    async def _order(self, request: Request) -> Response:
        self.orders[request.path_params["ticket"]] += 1
        await asyncio.sleep(REPLY_SECONDS)
        return Response("placed")

    async def _complete(self, request: Request) -> Response:
        asked = await request.json()
        self.calls_under_way += 1
        self.most_calls_at_once = max(self.most_calls_at_once, self.calls_under_way)
        await asyncio.sleep(self.model_seconds)
        self.calls_under_way -= 1
        text = json.dumps({"thought": "", **_reply_to(asked["messages"])})
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "delta" if asked.get("stream") else "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        kind = "chat.completion.chunk" if asked.get("stream") else "chat.completion"
        body = {"id": "stub", "object": kind, "created": 0, "model": "stub", "choices": [choice], "usage": usage}
        if asked.get("stream"):
            return Response(f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n", media_type="text/event-stream")
        return JSONResponse(body)


def _reply_to(messages: list[dict[str, str]]) -> dict[str, object]:
    if not (asked := re.findall(r"Request: Order (\w+(?: and \w+)*)\.", messages[-1]["content"])):
        return {"answer": "Placed."}
    if len(tickets := asked[-1].split(" and ")) == 1:
        return ScriptedModel.plan(("s1", "order", {"ticket": tickets[0]}))
    tasks = ((f"s{n}", "subtask", {"task": f"Order {one}."}) for n, one in enumerate(tickets, 1))
    return ScriptedModel.plan(*tasks, independent=True)
