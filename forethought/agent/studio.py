"""The graph as `langgraph.json` names it. Its workspace is the folder that `studio` or the server was started in."""

import asyncio
import logging
import os
from functools import cache

from forethought.agent.agent import Agent
from forethought.graphs.main import Graph, build_graph


@cache
def _graph() -> Graph:
    workspace = os.environ.get("FORETHOUGHT_STUDIO_WORKSPACE", ".")
    agent = Agent(workspace=workspace, notify=logging.getLogger("forethought").info)
    # Studio keeps this graph's checkpoints. The driver runs its sub-tasks, with checkpoints of their own.
    return build_graph(agent._core.open_driver().resources)


async def graph() -> Graph:
    """Studio calls this for every run, and refuses blocking work on its event loop."""
    return await asyncio.to_thread(_graph)
