"""Where each node leads. The `Literal`s are what Studio draws."""

from typing import Literal

from forethought.state.graph import AgentState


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
