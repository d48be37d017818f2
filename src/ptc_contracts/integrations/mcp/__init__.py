"""MCP servers as handlers. Only `session` imports the SDK, which is slow."""
