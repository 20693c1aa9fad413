"""A run's models with their journal and budget, and a schema like the planner's."""

from pathlib import Path

from forethought.config.settings import Settings
from forethought.events.budget import Budget
from forethought.events.journal import Journal
from forethought.models.cascade import Models
from forethought.models.pool import ModelPool
from forethought.models.prompt import Prompt
from forethought.state.transcript import Message

PROMPT = Prompt("plan", "v1", [Message(role="system", text="You plan."), Message(role="user", text="Read a.txt.")])
REFERENCE = {"type": "string", "pattern": r"^\$\{.+\}$"}


def record(required, **properties):
    return {"type": "object", "properties": properties, "required": required.split(), "additionalProperties": False}


def step(tool, args):
    return record("id tool args", id={"type": "string"}, tool={"enum": [tool]}, args=args)


def plan_schema(*steps):
    listed = {"type": "array", "items": {"anyOf": list(steps)}, "minItems": 1, "maxItems": 30}
    choices = [
        record("steps open", steps=listed, open={"type": "boolean"}),
        record("answer", answer={"type": "string"}),
    ]
    return record("needs next", needs={"type": "string"}, next={"anyOf": choices})


SCHEMA = plan_schema(
    step("read", record("path", path={"type": "string"}, limit={"anyOf": [{"type": "integer"}, REFERENCE]})),
    step("post", record("body", body={"anyOf": [{"type": "object"}, REFERENCE]}, limit={"type": "string"}, extra={})),
    step("now", record("")),
)
PLAN = {"needs": "text", "next": {"steps": [{"id": "a", "tool": "read", "args": {"path": "a.txt"}}], "open": False}}


class Run:
    def __init__(self, stub=None, *, pool=None, given=None, screen=str, **values):
        if stub:
            values = {"model": "openai:small", "base_url": stub.url} | values
        self.settings = Settings(home=Path("home"), workspace=Path("workspace"), **values)
        self.events = []
        self.budget = Budget(self.settings.limits)
        journal = Journal("thread", "run", listener=self.events.append)
        self.models = Models(pool or ModelPool(given), self.settings, journal, self.budget, screen)

    def traced(self, field):
        return [event.data[field] for event in self.events]
