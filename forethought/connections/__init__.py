"""Tools that live elsewhere: MCP servers, REST APIs, search providers and other agents."""
