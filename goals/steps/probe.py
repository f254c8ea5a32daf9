"""Tries a connection without changing anything on the far side."""

from dataclasses import dataclass, field

from goals.steps import mcp
from goals.steps.chat import Model
from goals.steps.endpoint import Endpoint
from goals.steps.work import Allowance, Failed
from orchestrations import limits
from orchestrations.tenancy.models import Connection

TIMEOUT_MS = 20_000
TRIAL_TOKENS = 16
PAGE_BYTES = 4 * limits.MIB


@dataclass(frozen=True)
class Verdict:
    ok: bool
    detail: str
    tools: list[str] = field(default_factory=list)


def probe(connection: Connection) -> Verdict:
    trials = {"http": _http, "model": _model, "mcp": _mcp}
    try:
        return trials[connection.kind](connection, Allowance(TIMEOUT_MS))
    except Failed as failure:
        return Verdict(False, failure.error)


def _http(connection: Connection, allowance: Allowance) -> Verdict:
    endpoint = Endpoint(connection, allowance)
    response = endpoint.send("GET", max_bytes=PAGE_BYTES)
    if response.status in (404, 405):  # usual for the root of an API
        return Verdict(
            True, f"It can be reached. It answered {response.status} here, which says nothing of the secret."
        )
    if not response.ok:
        raise endpoint.failure(response)
    return Verdict(True, f"It answered {response.status}.")


def _model(connection: Connection, allowance: Allowance) -> Verdict:
    reply = Model(connection, allowance).ask([{"role": "user", "content": "Say hello."}], max_tokens=TRIAL_TOKENS)
    return Verdict(True, f"{connection.model} answered, using {reply.usage.tokens:,} tokens.")


def _mcp(connection: Connection, allowance: Allowance) -> Verdict:
    with mcp.opened(connection, allowance) as session:
        tools = [tool.name for tool in session.tools()]
    return Verdict(True, f"It offers {len(tools)} tool{'' if len(tools) == 1 else 's'}.", tools)
