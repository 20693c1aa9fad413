"""What the agent knows beyond the request, and what it keeps of a turn."""

from forethought.memory.api import UserMemory, chat_command
from forethought.memory.forgetting import going_with, keep_recalled
from forethought.memory.graph import Edge, Graph
from forethought.memory.recall import Recall
from forethought.memory.search import Search
from forethought.memory.writing import MemoryWriter

__all__ = [
    "Edge",
    "Graph",
    "MemoryWriter",
    "Recall",
    "Search",
    "UserMemory",
    "chat_command",
    "going_with",
    "keep_recalled",
]
