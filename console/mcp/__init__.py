"""The MCP server at /api/mcp. Its tools are the API's routes under other names, and call their code.

Only `protocol` imports the SDK, and nothing imports `protocol` before the first MCP request.
"""
