"""A LangGraph graph of your own, with Forethought as one of its nodes. The tickets and the stock are simulated."""

import asyncio
from typing import Literal
from uuid import uuid4

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from forethought import Agent, tool

Item = Literal["desks", "lamps"]

STOCK = {"desks": 41, "lamps": 7}
TICKETS = ["Thanks for the quick delivery!", "How many desks are in stock?", "Reserve 2 lamps."]


@tool(effect="read")
def get_stock(item: Item) -> int:
    """How many of an item are in stock."""
    return STOCK[item]


@tool(effect="external")
def reserve_stock(item: Item, quantity: int) -> str:
    """Reserve a quantity of an item."""
    STOCK[item] -= quantity
    return f"Reserved {quantity} {item}."


class Ticket(MessagesState):
    reply: str


def triage(ticket: Ticket) -> Literal["thank", "assistant"]:
    return "thank" if ticket["messages"][-1].text.startswith("Thanks") else "assistant"


def thank(ticket: Ticket) -> dict:
    return {"messages": [("ai", "You are welcome.")]}


def sign(ticket: Ticket) -> dict:
    return {"reply": f"{ticket['messages'][-1].text} -- The stock desk"}


async def main() -> None:
    async with Agent(tools=[get_stock, reserve_stock], builtins=False, notify=print) as agent:
        builder = StateGraph(Ticket).add_node(thank).add_node("assistant", agent.graph()).add_node(sign)
        builder.add_conditional_edges(START, triage).add_edge("thank", "sign").add_edge("assistant", "sign")
        # An approval is an interrupt of this graph, which needs a checkpointer.
        graph = builder.compile(checkpointer=InMemorySaver())

        for text in TICKETS:
            print(f"> {text}")
            config = {"configurable": {"thread_id": f"ticket-{uuid4().hex[:8]}"}}
            ticket = await graph.ainvoke({"messages": [("user", text)]}, config)
            while "__interrupt__" in ticket:
                calls = [(one["tool"], one["args"]) for one in ticket["__interrupt__"][0].value["pending"]]
                reply = await asyncio.to_thread(input, f"  Allow {calls}? [y/n] ")
                ticket = await graph.ainvoke(Command(resume="approve" if reply.strip() == "y" else "reject"), config)
            print(ticket["reply"])
    print(f"The stock is now {STOCK}.")


if __name__ == "__main__":
    asyncio.run(main())
