"""Wraps each node for a host. No process holds the thread between two nodes, and the state may have been edited."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.messages import AnyMessage, RemoveMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.graph.message import add_messages
from langgraph.runtime import get_runtime
from langgraph.types import Command
from pydantic import BaseModel

from forethought.errors import InputError
from forethought.graphs.wrapper import Node, run_node
from forethought.runtime.hosting.branches import Branches
from forethought.runtime.hosting.client import ClientView
from forethought.runtime.hosting.given import GivenMessages, has_attachments, instructions_in
from forethought.runtime.resources import Resources
from forethought.runtime.services import Services
from forethought.state.event import new_id
from forethought.state.graph import Update
from forethought.state.hosted import (
    AssistantContext,
    Bookmark,
    HostedState,
    digests_of_messages,
    digests_of_steps,
)
from forethought.state.recipe import Recipe
from forethought.state.run import Run
from forethought.system.threads import in_thread

# What an edit of the plan takes back.
_REOPENED = (
    *("status", "answer", "confidence", "halt", "faults", "problems", "plan_is_faulty", "template_id"),
    *("given_up", "question", "waits_in", "unmet", "unmet_status"),
)


@dataclass(frozen=True)
class Host:
    resources: Resources
    recipe_for: Callable[[str], Awaitable[Recipe]]
    # Whether the graph lies inside `Agent.graph()`.
    is_inner: bool

    def wrap(self, node: Node) -> Runnable[HostedState, Any]:
        async def wrapped(state: HostedState, config: RunnableConfig) -> Update | Command[str]:
            return _detour(node.__name__, state) or await self._run(node, state, config)

        def blocking(state: HostedState, config: RunnableConfig) -> Update | Command[str]:
            return self.resources.loop.run(wrapped(state, config))

        return RunnableLambda(blocking, wrapped).with_config(run_name=f"run {node.__name__}", tags=["langsmith:hidden"])

    async def _run(self, node: Node, state: HostedState, config: RunnableConfig) -> Update:
        name, resources, configurable = node.__name__, self.resources, config.get("configurable", {})
        thread_id = str(configurable.get("thread_id") or state.thread_id or new_id())
        recipe = await self._recipe_in(state, configurable) if name == "screening" else None
        earlier, known = state.messages if state.recipe else state.messages[:-1], 0
        source = await in_thread(resources.records.source_of_copy, thread_id, state.thread_id)
        async with resources.own(thread_id, recipe.request if recipe else state.plan.goal, source) as lease:
            branches = Branches(resources.records, lease)
            if recipe:
                is_kept = bool(configurable.get("__pregel_checkpointer"))
                run, known = await in_thread(branches.begin, state, recipe, earlier, is_kept)
            elif found := await in_thread(branches.at_its_end, state, name):
                run = found
            elif name == "knowledge_extraction":
                # The turn was stored when it first ended.
                return {"rerouted": False}
            else:
                run = await in_thread(branches.fork, state)
            moved: Update = {}
            if not recipe and run.id != state.run_id:
                moved = _moved(state, run, await in_thread(branches.head_of, run))
            client = ClientView(state, run, shows_steps=not self.is_inner)
            if name in ("screening", "planning", "replanning") or state.edited_steps:
                client.start_reply()
            async with resources.serve(lease, run, client.on_event) as services:
                client.follow(services)
                update = moved | await run_node(node, state.model_copy(update=moved), services, resources)
                if recipe:
                    request = None if state.recipe else state.messages[-1]
                    update["head"] = await GivenMessages(services).take_in(earlier[:known], earlier[known:], request)
                update |= _for_the_host(name, state, update, client, services)
        # A host's checkpointer does not know our classes, and would warn of them or refuse them.
        return {key: value.model_dump() if isinstance(value, BaseModel) else value for key, value in update.items()}

    async def _recipe_in(self, state: HostedState, configurable: dict[str, Any]) -> Recipe:
        if state.recipe:
            recipe = state.recipe
        elif state.messages and (request := state.messages[-1]).type == "human":
            if not has_attachments(request):
                recipe = await self.recipe_for(request.text)
            else:
                recipe = await self.recipe_for(request.text.strip() or "Look at what I have attached.")
                recipe = recipe.with_settings({"learning": {"plans": False}})
        else:
            raise InputError("The last of the messages is taken as the request, so it must be a user's.")
        # Inside another graph, the context is that graph's own.
        is_outermost = configurable.get("checkpoint_ns", "").count("|") <= self.is_inner
        chosen = _chosen(configurable, get_runtime().context) if is_outermost else {}
        if chosen.get("model") and self.resources.pool.has_given_model:
            raise InputError("This agent was given a model object, so the context cannot choose another model.")
        instructions = (recipe.instructions, chosen.get("instructions"), instructions_in(state.messages))
        recipe = recipe.model_copy(update={"instructions": "\n\n".join(filter(None, instructions))})
        recipe = recipe.with_settings({"model": chosen["model"]} if chosen.get("model") else {})
        recipe = recipe.with_settings({"planning": {"mode": chosen["mode"]}} if chosen.get("mode") else {})
        recipe = recipe.model_copy(update={"auto": True}) if chosen.get("auto") else recipe
        # A faulty choice is refused before there is a run.
        await in_thread(self.resources.settings_for, recipe)
        return recipe


def _chosen(configurable: dict[str, Any], context: Any) -> dict[str, Any]:
    given = configurable | (context if isinstance(context, dict) else {})
    chosen = {name: given[name] for name in AssistantContext.__annotations__ if given.get(name)}
    for name in (name for name, value in chosen.items() if not isinstance(value, bool if name == "auto" else str)):
        raise InputError(f'"{name}" in the context must be {"true or false" if name == "auto" else "text"}.')
    return chosen


def _detour(name: str, state: HostedState) -> Command[str] | None:
    """An edited request starts its turn over, and an edited plan is checked and run."""
    if name == "screening" or not state.bookmark.at:
        return None
    digests = digests_of_messages(state.messages)
    if digests[state.turn_start] != state.bookmark.asked:
        dropped = [RemoveMessage(one.id or "") for one in state.messages[state.turn_start :]]
        return Command(goto="screening", update={"messages": dropped, "rerouted": True})
    if state.edited_steps:
        return None if name == "metacognition" else Command(goto="metacognition", update={"rerouted": True})
    if digests[-1] != state.bookmark.heard and name != "knowledge_extraction":
        raise InputError("In a turn that is under way, edit the request or the plan. Its own messages only show those.")
    return None


def _moved(state: HostedState, run: Run, head: str) -> Update:
    """The state names the run that this one is a fork or a copy of."""
    moved: Update = {"thread_id": run.thread_id, "run_id": run.id, "head": head}
    if state.edited_steps:
        moved |= {name: value for name, value in HostedState() if name in _REOPENED} | {"plan": run.plan}
    return moved


def _for_the_host(name: str, state: HostedState, update: Update, client: ClientView, services: Services) -> Update:
    after = state.model_copy(update={key: value for key, value in update.items() if key != "messages"})
    changes = client.changes(name, after)
    after.messages = cast(list[AnyMessage], add_messages(cast(Any, state.messages), changes))
    digests = digests_of_messages(after.messages)
    bookmark = Bookmark(
        at=time.time(),
        steps=digests_of_steps(after.plan),
        asked=digests[after.turn_start],
        heard=digests[-1],
        held=[row for row in services.entries.values() if row.ask],
        reply_id=client.reply_id,
        streamed=client.streamed,
    )
    # The answer may have been edited since the turn ended, which the next turn must notice.
    heard = services.run.heard if name == "knowledge_extraction" else bookmark.heard
    before = [] if name == "screening" else [state.bookmark.at]
    services.recorder.note(bookmarks=[*before, bookmark.at], heard=heard)
    return {"messages": changes, "bookmark": bookmark, "rerouted": False}
