"""The graph as `langgraph.json` names it. Its workspace is the folder that `studio` or the server was started in."""

import asyncio
import logging
import os
from functools import cache
from pathlib import Path

from forethought.agent.driver import Driver
from forethought.config.loading import load_settings
from forethought.config.settings import LOCAL_USER
from forethought.graphs.main import Graph, build_graph
from forethought.models.pool import ModelPool
from forethought.runtime.records import Records
from forethought.runtime.resources import Resources


@cache
def _graph() -> Graph:
    settings = load_settings(Path(os.environ.get("FORETHOUGHT_STUDIO_WORKSPACE", ".")))
    pool = ModelPool(notify=logging.getLogger("forethought").info)
    # Studio keeps this graph's checkpoints. The driver runs its sub-tasks, with checkpoints of their own.
    return build_graph(Driver(Resources(settings, Records(settings, LOCAL_USER), pool)).resources)


async def graph() -> Graph:
    """Studio calls this for every run, and refuses blocking work on its event loop."""
    return await asyncio.to_thread(_graph)
