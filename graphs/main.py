"""The graph: its nodes, where each leads, and its form as a node of another graph.

The routes' `Literal`s are what Studio draws.
"""

from collections.abc import Awaitable, Callable
from functools import cache, wraps
from typing import Any, Literal

from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from forethought.graphs.hosted import Host
from forethought.graphs.wrapper import Node, wrap
from forethought.nodes.answering import checking, response
from forethought.nodes.ending import confidence_check, knowledge_extraction
from forethought.nodes.execution import ethics_gate, execution
from forethought.nodes.intake import connecting, recall, screening
from forethought.nodes.planning import metacognition, planning, replanning
from forethought.state.graph import AgentInput, AgentState
from forethought.state.hosted import AssistantContext, HostedInput, HostedState

Graph = CompiledStateGraph[AgentState, None, AgentInput, AgentState]

# The run's own limits end it first, with a message and the results so far.
RECURSION_LIMIT = 100_000

HostedGraph = CompiledStateGraph[HostedState, AssistantContext, HostedInput, HostedState]
Subgraph = CompiledStateGraph[MessagesState, AssistantContext, MessagesState, MessagesState]


def build_graph(checkpointer: BaseCheckpointSaver[str]) -> Graph:
    return _compiled().copy({"checkpointer": checkpointer})


@cache
def _compiled() -> Graph:
    """Compiling reads every node's source, which takes longer than a short run."""
    graph = StateGraph(AgentState, input_schema=AgentInput)
    _wire(graph, wrap, _on_the_loop)
    graph.add_edge("knowledge_extraction", END)
    return graph.compile(name="agent").with_config(recursion_limit=RECURSION_LIMIT)


def build_hosted_graph(host: Host) -> HostedGraph:
    """For a host that brings its own checkpointer."""
    graph = StateGraph(HostedState, AssistantContext, input_schema=HostedInput)
    _wire(graph, host.wrap, _unless_rerouted)
    graph.add_conditional_edges("knowledge_extraction", _unless_rerouted(after_the_end))
    return graph.compile(name="agent").with_config(recursion_limit=RECURSION_LIMIT)


def _wire(graph: StateGraph[Any, Any, Any, Any], wrap: Callable[[Node], Any], wrap_route: Callable[[Any], Any]) -> None:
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
        graph.add_node(node.__name__, wrap(node))
        graph.add_conditional_edges(node.__name__, wrap_route(route))
    graph.add_node("knowledge_extraction", wrap(knowledge_extraction))
    graph.add_edge(START, "screening")


def _unless_rerouted(route: Callable[[HostedState], str]) -> Callable[[HostedState], str | list[str]]:
    def routed(state: HostedState) -> str | list[str]:
        return [] if state.rerouted else route(state)

    routed.__name__, routed.__annotations__["return"] = route.__name__, route.__annotations__["return"]
    return routed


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


def after_the_end(state: HostedState) -> Literal["metacognition", "__end__"]:
    """A person may edit the plan of a run that has ended."""
    return "metacognition" if state.edited_steps else "__end__"


def build_subgraph(host: Host) -> Subgraph:
    """The graph as a node of someone else's. Only messages pass between the two, so their states cannot collide."""
    graph: Any = build_hosted_graph(host)

    def turn(state: MessagesState) -> MessagesState:
        return {"messages": graph.invoke(state)["messages"][-1:]}

    async def turn_on_the_loop(state: MessagesState) -> MessagesState:
        return {"messages": (await graph.ainvoke(state))["messages"][-1:]}

    outer = StateGraph(MessagesState, AssistantContext).add_node("turn", RunnableLambda(turn, turn_on_the_loop))
    return outer.add_edge(START, "turn").compile(name="forethought")
