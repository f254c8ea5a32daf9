import json
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import uvicorn

from goals.steps import mcp
from tests.effects.helpers import connect_tools, output, trouble, use
from tests.support.outside import Answer
from tests.support.waiting import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")  # the SDK's server leaves streams to the collector


@contextmanager
def official_server(**options):
    from mcp.server.mcpserver import MCPServer

    tools = MCPServer("shop", log_level="ERROR")

    @tools.tool()
    def refund(order: int) -> dict[str, int]:
        return {"refunded": order}

    server = uvicorn.Server(uvicorn.Config(tools.streamable_http_app(**options), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        finally:
            server.should_exit = True
            thread.join()


@pytest.mark.parametrize("options", [{}, {"stateless_http": True, "json_response": True}], ids=["session", "stateless"])
def test_it_works_with_the_official_server(api, perform, options):
    with official_server(**options) as server:
        connect_tools(api, server)
        assert api.do("/connections/shop/test") == {"ok": True, "detail": "It offers 1 tool.", "tools": ["refund"]}
        assert output(perform(use(arguments={"order": "{{ 3 + 4 }}"}))) == {"refunded": 7}


def test_it_works_with_a_server_that_has_no_handshake(api, perform, monkeypatch):
    ask = mcp.Session._ask

    def without_handshake(session, method, *arguments):
        if method == "initialize":
            raise mcp.Rejected("Unsupported protocol version", data={"supported": ["2026-07-28"]})
        return ask(session, method, *arguments)

    monkeypatch.setattr(mcp.Session, "_ask", without_handshake)
    with official_server() as server:
        connect_tools(api, server)
        assert output(perform(use())) == {"refunded": 7}


def test_a_stream_that_stays_open_is_left_once_it_has_answered(api, perform, tools):
    def stream():
        answer = {"jsonrpc": "2.0", "id": 2, "result": {"content": [{"type": "text", "text": "Paid"}]}}
        yield b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
        yield b'data: {"method": "notifications/progress"}\n\n'
        yield f"event: message\ndata: {json.dumps(answer)}\n\n".encode()
        tools.released.wait()

    connect_tools(api, tools)
    tools.results = [Answer(raw=stream())]
    assert output(perform(use())) == {"text": "Paid"}


def error(code):
    return Answer(body={"jsonrpc": "2.0", "id": 2, "error": {"code": code, "message": "No."}})


@pytest.mark.parametrize(
    ("result", "fields", "called", "ends"),
    [
        (Answer(503), {}, 3, "failed"),
        (Answer(500), {}, 1, "uncertain"),
        (Answer(500), {"acts": False}, 3, "failed"),
        (Answer(body=b"<html>"), {}, 1, "uncertain"),
        (error(-32602), {}, 1, "failed"),
        (error(-32603), {}, 1, "uncertain"),
        ({"isError": True, "content": []}, {}, 1, "uncertain"),
        ({"isError": True, "content": []}, {"acts": False}, 1, "failed"),
    ],
)
def test_a_call_is_repeated_only_where_it_plainly_did_nothing(api, perform, tools, result, fields, called, ends):
    connect_tools(api, tools)
    tools.results = [result] * 3
    assert (trouble(perform(use(**fields)))[0], len(tools.called)) == (ends, called)


def test_a_failed_greeting_ran_no_tool(api, perform, tools):
    connect_tools(api, tools)
    tools.script = [Answer(500)]
    assert (perform(use()).status(), len(tools.called)) == ("completed", 1)


def test_it_goes_through_the_guarded_door(api, perform, tools, settings):
    connect_tools(api, tools)
    settings.ALLOWED_PRIVATE_HOSTS = []
    assert "OUTLAST_ALLOWED_PRIVATE_HOSTS" in trouble(perform(use()))[1]
    assert tools.asked == []
