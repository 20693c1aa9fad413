"""The graph as `langgraph.json` names it. Its workspace is the folder that `studio` or the server was started in."""

import asyncio
import logging
import os
from functools import cache

from forethought.agent.agent import Agent
from forethought.graphs.hosted import Host
from forethought.graphs.main import HostedGraph, build_hosted_graph


@cache
def _graph() -> HostedGraph:
    workspace = os.environ.get("FORETHOUGHT_STUDIO_WORKSPACE", ".")
    agent = Agent(workspace=workspace, notify=logging.getLogger("forethought").info)
    # Studio keeps this graph's checkpoints. The driver runs its sub-tasks, with checkpoints of their own.
    return build_hosted_graph(Host(agent._core.open_driver().resources, agent._recipe_for, is_inner=False))


async def graph() -> HostedGraph:
    """Studio calls this for every run, and refuses blocking work on its event loop."""
    return await asyncio.to_thread(_graph)
