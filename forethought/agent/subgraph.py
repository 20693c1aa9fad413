"""The graph as a node of someone else's. Only messages pass between the two, so their state's names cannot collide."""

from collections.abc import Awaitable, Callable

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from forethought.errors import InputError
from forethought.graphs.main import build_graph
from forethought.runtime.resources import Resources
from forethought.state.graph import AgentState
from forethought.state.recipe import Recipe

Subgraph = CompiledStateGraph[MessagesState, None, MessagesState, MessagesState]


def build_subgraph(resources: Resources, recipe_for: Callable[[str], Awaitable[Recipe]]) -> Subgraph:
    # Plans and drafts are not for the parent's stream of messages: no text rule has seen them yet.
    graph = build_graph(resources).with_config(tags=[TAG_NOSTREAM])

    async def turn(state: MessagesState) -> dict[str, list[AnyMessage]]:
        if not state["messages"] or state["messages"][-1].type != "human":
            raise InputError("The last of the messages is taken as the request, so it must be a user's.")
        recipe = await recipe_for(state["messages"][-1].text)
        ended = AgentState(**await graph.ainvoke({"recipe": recipe.model_dump()}))  # type: ignore[call-overload]
        notes = {"notes": ended.confidence.notes} if ended.confidence and ended.confidence.notes else {}
        outcome = {"thread_id": ended.thread_id, "status": ended.status, **notes}
        return {"messages": [AIMessage(ended.answer or "", id=ended.messages[-1].id, response_metadata=outcome)]}

    return StateGraph(MessagesState).add_node(turn).add_edge(START, "turn").compile(name="forethought")
