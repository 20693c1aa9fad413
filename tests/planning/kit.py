"""Tools that keep their calls, and a run of scripted replies on them."""

from forethought import ScriptedModel
from forethought.tools.base import Tool
from tests.execution.kit import agent_for

FORMATS = ["tools", "json_schema", "xml"]


class Desk:
    def __init__(self, workspace):
        self.workspace, self.made, self.tools, self.model = workspace, [], [], ScriptedModel([])

    def has(self, name, *parameters, effect="external", gives="ok"):
        """`gives` is the result, an error to raise, or a function from the arguments to either."""

        async def run(arguments, context):
            self.made.append((name, arguments))
            if isinstance(result := gives(**arguments) if callable(gives) else gives, Exception):
                raise result
            return result

        takes = {"type": "object", "properties": {one: {} for one in parameters}, "required": list(parameters)}
        self.tools.append(Tool(name, name.replace("_", " "), takes, run, effect))
        return self

    def agent(self, **options):
        return agent_for(self.workspace, self.tools, self.model, **options)

    async def run(self, request, *replies, thread=None, yes=True, **options):
        """Every reply must be used, and no more asked for."""
        self.made.clear()
        self.model.replies[:] = replies
        async with self.agent(**options) as agent:
            result = await agent.run(request, thread, yes=yes)
        assert not self.model.replies and not result.halt, result.answer
        return result

    @property
    def prompt(self):
        return self.model.prompts[-1]
