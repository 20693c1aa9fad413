"""A shop's tools, and a model that replies by what a prompt is about, so that phases may run in any order."""

import re

from forethought import ScriptedModel, ToolError, tool
from tests.execution.kit import agent_for, allowing

plan, answer, phases, verdict = ScriptedModel.plan, ScriptedModel.answer, ScriptedModel.phases, ScriptedModel.verdict

KINDS = {
    "outline": "Split a large goal",
    "judge": "You check an agent's work",
    "critique": "You review an agent's plan",
    "plan": "an agent that does what the user asks",
}


def kind_of(prompt):
    return next((kind for kind, words in KINDS.items() if words in prompt), "other")


def request_in(prompt):
    return re.findall(r"(?m)^Request: (.*)", prompt)[-1]


class Script:
    """Has a list of replies for each request, by a word of it. The outlines are under "goal"."""

    def __init__(self, **replies):
        self.replies = {word: list(listed) for word, listed in replies.items()}

    def __call__(self, prompt):
        words = ["goal"] if kind_of(prompt) == "outline" else re.findall(r"\w+", request_in(prompt).lower())
        reply = self.replies[next(word for word in words if word in self.replies)].pop(0)
        return reply(prompt) if callable(reply) else reply

    @property
    def model(self):
        return ScriptedModel([self] * 100)

    @property
    def unused(self):
        return {word: left for word, left in self.replies.items() if left}


class Shop:
    """`broken` says how many times each order fails to load."""

    def __init__(self, **broken):
        self.calls = []

        @tool(effect="read")
        async def get_order(order_id: str) -> dict:
            """Look up an order."""
            self.calls.append(f"get {order_id}")
            if broken.get(order_id):
                broken[order_id] -= 1
                raise ToolError("The shop is down.")
            return {"id": order_id, "total": 40, "state": "paid"}

        @tool(effect="read")
        async def search_archive(text: str) -> dict:
            """Search the old records."""
            self.calls.append(f"search {text}")
            return {"total": 40}

        async def refund_order(order_id: str) -> str:
            """Refund an order."""
            self.calls.append(f"refund {order_id}")
            return "refunded"

        self.tools = [get_order, search_archive, refund_order]

    def agent(self, workspace, replies, tools=(), **options):
        defaults = {"builtins": False, "policy": allowing("refund_order"), "learning": False}
        return agent_for(workspace, [*self.tools, *tools], replies, **defaults | options)


def get(order):
    return (f"get_{order.lower()}", "get_order", {"order_id": order})


def refund(order):
    return (f"refund_{order.lower()}", "refund_order", {"order_id": order})


def having(reply, **fields):
    """The plan, with more fields on its last step."""
    reply["calls"][0]["arguments"]["steps"][-1] |= fields
    return dict(reply)


async def events_of(agent, result, *types):
    return [event.data async for event in agent.events.subscribe(result.thread_id, types=types, follow=False)]
