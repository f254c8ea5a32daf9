"""The MCP tools that an agent step may call, under names that a model's API accepts."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from goals.steps import mcp
from goals.steps.work import Allowance, Failed, Work
from orchestrations.spec.documents import Json
from orchestrations.tenancy.models import Connection

NAME_CHARS = 60  # OpenAI takes 64, and a clash needs a number


@dataclass(frozen=True)
class Offer:
    label: str  # `connection/tool`
    tool: mcp.Tool
    session: mcp.Session

    def described(self, name: str) -> Json:
        parameters = {"type": "object", "properties": {}, **self.tool.input_schema}
        function = {"name": name, "description": self.tool.description or "", "parameters": parameters}
        return {"type": "function", "function": function}


def gather(work: Work, allowed: Sequence[str], allowance: Allowance, closing: ExitStack) -> dict[str, Offer]:
    """By the name that the model sees. The same list gives the same names, so a later attempt can go on."""
    servers: dict[str, tuple[mcp.Session, dict[str, mcp.Tool]]] = {}
    offers: dict[str, Offer] = {}
    for place, entry in enumerate(dict.fromkeys(allowed), 1):
        connection, tool = _located(work, entry)
        if connection.name not in servers:
            session = closing.enter_context(mcp.opened(connection, allowance))
            servers[connection.name] = session, {tool.name: tool for tool in session.tools()}
        session, tools = servers[connection.name]
        if tool not in tools:
            raise Failed(f"The connection `{connection.name}` has no tool `{tool}`.")
        name = re.sub(r"[^A-Za-z0-9_-]", "_", tool)[:NAME_CHARS]
        while name in offers:
            name = f"{name}_{place}"
        offers[name] = Offer(f"{connection.name}/{tool}", tools[tool], session)
    return offers


def _located(work: Work, entry: str) -> tuple[Connection, str]:
    name, slash, tool = entry.partition("/")
    if slash:
        return work.connection(name, Connection.Kind.MCP), tool
    servers = [connection for connection in work.connections if connection.kind == Connection.Kind.MCP]
    if len(servers) != 1:
        raise Failed(f"Write the tool `{entry}` as `connection/{entry}`, with the name of an MCP connection.")
    return servers[0], entry
