"""The graph."""

from collections.abc import Awaitable, Callable
from functools import wraps

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from forethought.graphs import routes
from forethought.graphs.wrapper import wrap
from forethought.nodes.checking import checking
from forethought.nodes.confidence_check import confidence_check
from forethought.nodes.connecting import connecting
from forethought.nodes.ethics_gate import ethics_gate
from forethought.nodes.execution import execution
from forethought.nodes.knowledge_extraction import knowledge_extraction
from forethought.nodes.metacognition import metacognition
from forethought.nodes.planning import planning
from forethought.nodes.recall import recall
from forethought.nodes.replanning import replanning
from forethought.nodes.response import response
from forethought.nodes.screening import screening
from forethought.runtime.resources import Resources
from forethought.state.graph import AgentInput, AgentState

Graph = CompiledStateGraph[AgentState, None, AgentInput, AgentState]

# The run's own limits end it first, with a message and the results so far.
RECURSION_LIMIT = 100_000


def build_graph(resources: Resources, checkpointer: BaseCheckpointSaver[str] | None = None) -> Graph:
    """With no checkpointer, it is for a host that brings its own."""
    graph, is_hosted = StateGraph(AgentState, input_schema=AgentInput), checkpointer is None
    routed = [
        (screening, routes.after_screening),
        (connecting, routes.after_connecting),
        (recall, routes.after_recall),
        (planning, routes.after_planning),
        (metacognition, routes.after_metacognition),
        (ethics_gate, routes.after_ethics_gate),
        (execution, routes.after_execution),
        (replanning, routes.after_planning),
        (response, routes.after_response),
        (checking, routes.after_checking),
        (confidence_check, routes.after_confidence_check),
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
