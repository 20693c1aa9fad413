"""The graph: its nodes, where each leads, and its form as a node of another graph.

The routes' `Literal`s are what Studio draws.
"""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Literal

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from forethought.errors import InputError
from forethought.graphs.wrapper import wrap
from forethought.nodes.answering import checking, response
from forethought.nodes.ending import confidence_check, knowledge_extraction
from forethought.nodes.execution import ethics_gate, execution
from forethought.nodes.intake import connecting, recall, screening
from forethought.nodes.planning import metacognition, planning, replanning
from forethought.runtime.resources import Resources
from forethought.state.graph import AgentInput, AgentState
from forethought.state.recipe import Recipe

Graph = CompiledStateGraph[AgentState, None, AgentInput, AgentState]

# The run's own limits end it first, with a message and the results so far.
RECURSION_LIMIT = 100_000

Subgraph = CompiledStateGraph[MessagesState, None, MessagesState, MessagesState]


def build_graph(resources: Resources, checkpointer: BaseCheckpointSaver[str] | None = None) -> Graph:
    """With no checkpointer, it is for a host that brings its own."""
    graph, is_hosted = StateGraph(AgentState, input_schema=AgentInput), checkpointer is None
    routed = [
        (screening, after_screening),
        (connecting, after_connecting),
        (recall, after_recall),
        (planning, after_planning),
        (metacognition, after_metacognition),
        (ethics_gate, after_ethics_gate),
        (execution, after_execution),
        (replanning, after_planning),
        (response, after_response),
        (checking, after_checking),
        (confidence_check, after_confidence_check),
    ]
    for node, route in routed:
        graph.add_node(node.__name__, wrap(node, resources, is_hosted))
        graph.add_conditional_edges(node.__name__, _on_the_loop(route))
    graph.add_node("knowledge_extraction", wrap(knowledge_extraction, resources, is_hosted))
    graph.add_edge(START, "screening")
    graph.add_edge("knowledge_extraction", END)
    return graph.compile(checkpointer, name="agent").with_config(recursion_limit=RECURSION_LIMIT)


def _on_the_loop(route: Callable[[AgentState], str]) -> Callable[[AgentState], Awaitable[str]]:
    """LangGraph would hand a plain function to a thread, which takes longer than the route itself."""

    @wraps(route)
    async def routed(state: AgentState) -> str:
        return route(state)

    return routed


def after_screening(state: AgentState) -> Literal["recall", "connecting", "__end__"]:
    if state.halt:
        return "__end__"
    return "connecting" if "servers" in state.needs else "recall"


def after_connecting(state: AgentState) -> Literal["recall", "ethics_gate", "response", "__end__"]:
    if state.halt:
        return "response"
    if state.status == "planned":
        return "__end__"
    return "ethics_gate" if state.waits_in else "recall"


def after_recall(state: AgentState) -> Literal["planning", "response"]:
    return "response" if state.halt else "planning"


def after_planning(state: AgentState) -> Literal["metacognition", "confidence_check", "response"]:
    if state.halt:
        return "response"
    if state.answer is None:
        return "metacognition"
    return "response" if {"data", "checks"} & set(state.needs) else "confidence_check"


def after_metacognition(state: AgentState) -> Literal["ethics_gate", "replanning", "response"]:
    if state.halt:
        return "response"
    return "replanning" if state.problems else "ethics_gate"


def after_ethics_gate(
    state: AgentState,
) -> Literal["execution", "replanning", "connecting", "checking", "response", "__end__"]:
    if state.halt:
        return "response"
    if state.status != "running":
        return "__end__"
    return state.waits_in or ("replanning" if state.problems else "execution")


def after_execution(state: AgentState) -> Literal["response", "ethics_gate", "replanning"]:
    if state.halt:
        return "response"
    if state.status == "waiting":
        return "ethics_gate"
    return "replanning" if state.problems or state.plan.round else "response"


def after_response(state: AgentState) -> Literal["confidence_check", "checking", "replanning", "response"]:
    """If its model call was stopped, the node runs again to report the results so far."""
    if state.halt:
        return "response" if state.status == "running" else "confidence_check"
    if state.answer is None:
        return "replanning"
    return "checking" if "checks" in state.needs else "confidence_check"


def after_checking(state: AgentState) -> Literal["confidence_check", "ethics_gate", "replanning", "response"]:
    if state.halt:
        return "response"
    if state.answer is None and state.problems:
        return "replanning"
    return "ethics_gate" if state.waits_in or state.answer is None else "confidence_check"


def after_confidence_check(state: AgentState) -> Literal["knowledge_extraction", "replanning"]:
    return "replanning" if state.answer is None else "knowledge_extraction"


def build_subgraph(resources: Resources, recipe_for: Callable[[str], Awaitable[Recipe]]) -> Subgraph:
    """The graph as a node of someone else's. Only messages pass between the two, so their states cannot collide."""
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
