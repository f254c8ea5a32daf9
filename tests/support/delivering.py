"""What the step workers would do for all that goes out, in this process. And a receiver of webhooks on loopback."""

import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from goals import tasks
from goals.deliveries import backlog
from goals.models import Due
from orchestrations.clock import now_ms
from tests.support.waiting import wait_until


@pytest.fixture
def deliver(db, settings):
    """Each call sends what is due by now: replies, notifications and events. It allows 127.0.0.1."""
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]

    def send_what_is_due():
        while due := Due.objects.filter(kind="reply", failures=0, at_ms__lte=now_ms()).order_by("at_ms").first():
            tasks.mail_reply(due.goal_id, due.number)
        while destination_pks := backlog.due_destinations():
            tasks.deliver(destination_pks[0])

    return send_what_is_due


@dataclass
class Posted:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """`answer` gives the status for a request, or a status and a body. Only what got a 2xx is in `received`."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.received, self.asked, self.answer = [], [], lambda posted: 200
        self._server = None

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                posted = Posted(self.path, headers, self.rfile.read(int(headers["content-length"])))
                receiver.asked.append(posted)
                answer = receiver.answer(posted)
                status, body = answer if isinstance(answer, tuple) else (answer, "")
                if status < 300:
                    receiver.received.append(posted)
                self.send_response(status)
                self.send_header("Location", receiver.url)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def wait_for(self, count):
        wait_until(lambda: len(self.received) >= count, timeout_s=90)
        return self.received


@pytest.fixture
def subscriber():
    receiver = Receiver().start()
    yield receiver
    receiver.stop()
