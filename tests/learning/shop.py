from typing import Literal

from forethought import ScriptedModel, ToolError, tool
from tests.execution.kit import agent_for


class Shop:
    """Its model has only the replies that `run` is given, so a planner call that was not expected fails the run."""

    def __init__(self, workspace, **options):
        self.calls, self.model = [], ScriptedModel([])

        @tool(effect="write")
        def refund_order(order: int, quantity: int = 0, speed: Literal["slow", "fast"] = "slow") -> str:
            """Refund an order."""
            self.calls.append(("refund", order, quantity, speed))
            if order == 13:
                raise ToolError("It is locked.")
            return "refunded"

        @tool(effect="read")
        def get_order(code: str) -> dict:
            """Get an order."""
            return {"shipment_id": f"S-{code}", "lines": [{"sku": f"K-{code}"}], "late": code == "A1"}

        @tool(effect="read")
        def track(shipment_id: str) -> str:
            """Track a shipment."""
            self.calls.append(("track", shipment_id))
            return "at sea"

        @tool(effect="write")
        def send_mail(to: str, body: str) -> str:
            """Send a mail."""
            self.calls.append(("mail", to, body))
            return "sent"

        self.tools = [refund_order, get_order, track, send_mail]
        self.agent = agent_for(workspace, self.tools, self.model, **options)

    async def run(self, request, *replies, thread=None, yes=True):
        self.calls.clear()
        self.model.replies[:] = replies
        result = await self.agent.run(request, thread, yes=yes)
        assert result.halt is None and not self.model.replies, result.answer
        return result

    async def shapes(self):
        return [plan.shape for plan in await self.agent.learning.plans() if not plan.retired]
