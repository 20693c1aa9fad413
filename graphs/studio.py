"""The graph as `langgraph.json` names it. Its workspace is the folder that `studio` or the server was started in."""

import asyncio
import logging
import os
from functools import cache
from pathlib import Path

from forethought.config.loading import load_settings
from forethought.graphs.main import Graph, build_graph
from forethought.models.pool import ModelPool
from forethought.runtime.records import LOCAL_USER, Records
from forethought.runtime.resources import Resources


@cache
def _graph() -> Graph:
    settings = load_settings(Path(os.environ.get("FORETHOUGHT_STUDIO_WORKSPACE", ".")))
    pool = ModelPool(notify=logging.getLogger("forethought").info)
    return build_graph(Resources(settings, Records(settings, LOCAL_USER), pool))


async def graph() -> Graph:
    """Studio calls this for every run, and refuses blocking work on its event loop."""
    return await asyncio.to_thread(_graph)
