"""A program with an agent inside it. The orders are simulated, and no money moves."""

import asyncio

from typing_extensions import TypedDict

from forethought import Agent, Decision, Event, Pending, ToolError, tool


class Order(TypedDict):
    item: str
    status: str


ORDERS = {"A17": Order(item="oak desk", status="delivered"), "B52": Order(item="floor lamp", status="lost")}


@tool(effect="read")
def get_order(order_id: str) -> Order:
    """Look up an order's item and status."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


@tool(effect="external")
def refund_order(order_id: str) -> Order:
    """Refund an order in full."""
    order = get_order(order_id)
    order["status"] = "refunded"
    return order


def show_progress(event: Event) -> None:
    if event.type == "tool.call":
        print(f"  called {event.data['tool']}")


async def decide(pending: Pending) -> Decision:
    reply = await asyncio.to_thread(input, f"  Allow {pending.tool} with {pending.args}? [y/n] ")
    return Decision(action="approve" if reply.strip() == "y" else "reject", steps=[pending.step])


async def main() -> None:
    thread = None
    async with Agent(tools=[get_order, refund_order], builtins=False, notify=print) as agent:
        for request in ("What is the status of order B52?", "Refund order B52."):
            print(f"> {request}")
            result = await agent.run(request, thread, on_event=show_progress)
            thread = result.thread_id
            while result.status == "waiting":
                decisions = [await decide(pending) for pending in result.pending]
                result = await agent.resume(thread, *decisions, on_event=show_progress)
            print(result.answer)
    print(f"In the program's own records, B52 is {ORDERS['B52']['status']}.")


if __name__ == "__main__":
    asyncio.run(main())
