"""Tools that live elsewhere: MCP servers, REST APIs and other agents."""

from forethought.connections.catalogue import Catalogue, Source, kept_apart
from forethought.connections.openapi.api import ApiInfo, Apis
from forethought.connections.scaffolding import Scaffold, scaffold_server

__all__ = ["ApiInfo", "Apis", "Catalogue", "Scaffold", "Source", "kept_apart", "scaffold_server"]
