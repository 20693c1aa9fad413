"""Plans, agents and tools for the tests of execution and the gate."""

import asyncio
import json
import re
import uuid

from forethought import Agent, Decision, ScriptedModel, ToolError, tool

plan, answer, calls = ScriptedModel.plan, ScriptedModel.answer, ScriptedModel.calls

APPROVE = Decision(action="approve")
ALLOW = Decision(action="allow")
REJECT = Decision(action="reject")


def step(id, tool, args=None, **fields):
    return {"id": id, "tool": tool, "args": args or {}, **fields}


def written(*steps, **fields):
    """A call of `plan`, as a model writes it."""
    return calls(("plan", {"steps": list(steps), **fields}))


def offered(prompt):
    """The tools in a ScriptedModel's prompt."""
    return re.findall(r'(?m)^\{"name": "([^"]+)", "description"', prompt)


def plan_file(workspace, *steps):
    path = workspace.parent / f"plan-{uuid.uuid4().hex}.json"
    path.write_text(json.dumps({"steps": steps}))
    return path


def agent_for(workspace, tools=(), replies=(), **options):
    model = replies if isinstance(replies, ScriptedModel) else ScriptedModel(replies)
    return Agent(model, tools, workspace, **options)


def allowing(*tools):
    return {"rules": [{"action": "allow", "tool": name} for name in tools]}


def statuses(result):
    return {step.id: step.status for step in result.plan.steps}


def pending(result):
    return {ask.step: ask.kind for ask in result.pending}


def step_of(result, id):
    return next(step for step in result.plan.steps if step.id == id)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def interrupt(work, when):
    """What Ctrl-C does to a run."""
    task = asyncio.ensure_future(work)
    await until(lambda: when() or task.done())
    assert task.cancel(), task.result()
    await asyncio.wait([task])


class Bank:
    """`pay` commits, and then raises the next of `faults`. A `ToolError` comes before the commit."""

    def __init__(self, *faults):
        self.paid, self.looked, faults = [], [], list(faults)

        async def pay(to: str, amount: int = 1):
            """Pay someone."""
            fault = faults.pop(0) if faults else None
            if not isinstance(fault, ToolError):
                self.paid.append(to)
            if fault == "hang":
                await asyncio.Event().wait()
            if fault:
                raise fault
            return f"paid {amount} to {to}"

        @tool(effect="read")
        async def look(at: str) -> str:
            """Look something up."""
            self.looked.append(at)
            if at.startswith("nothing"):
                raise ToolError("There is nothing there.")
            return at

        self.tools = [pay, look]


async def call(agent, tool, /, **args):
    """Runs one approved step."""
    result = await agent.run(plan=plan_file(agent.settings.workspace, step("it", tool, args)), yes=True)
    return step_of(result, "it")
