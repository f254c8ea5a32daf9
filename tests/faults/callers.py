"""Callers as they should be written: whatever is not answered is sent again, under the same key, to another server."""

import json
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx

ANSWER_S = 5  # after this a server counts as frozen
PATIENCE_S = 120
PAUSE_S = 0.2


class Callers:
    """It stands in for an httpx client in `Api`. Every loop ends with `stopping`, and has a limit of its own."""

    def __init__(self, ports, token):
        headers = {"Authorization": f"Bearer {token}"}
        self.clients = [
            httpx.Client(base_url=f"http://127.0.0.1:{port}/api", headers=headers, timeout=ANSWER_S, trust_env=False)
            for port in ports
        ]
        self.stopping = threading.Event()
        self.counts = Counter()
        self._lock, self._mine = threading.Lock(), threading.local()

    def close(self):
        for client in self.clients:
            client.close()

    def count(self, what):
        with self._lock:
            self.counts[what] += 1
            return self.counts[what]

    def get(self, path, **options):
        return self._send("GET", path, **options)

    def post(self, path, **options):
        response = self._send("POST", path, **options)
        self.count("writes acknowledged" if response.is_success else "writes refused")
        return response

    def _send(self, method, path, **options):
        give_up_at_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < give_up_at_s and not self.stopping.is_set():
            if not hasattr(self._mine, "turn") or self.count("requests") % 20 == 0:
                self._mine.turn = self.count("turns")
            with suppress(httpx.TransportError):
                response = self.clients[self._mine.turn % len(self.clients)].request(method, path, **options)
                assert response.status_code < 500 or is_unavailable(response), f"{method} {path}: {response.text}"
                if response.status_code < 500:
                    return response
            self.count("requests sent again")
            self._mine.turn += 1
            time.sleep(PAUSE_S)
        raise AssertionError(f"{method} {path} was never answered")

    def follow(self, goal_id, heard):
        """Appends a goal's events to `heard`, as a browser would get them, until the run stops."""
        silent_since_s = time.monotonic()
        while not self.stopping.is_set():
            assert time.monotonic() < silent_since_s + PATIENCE_S, f"No stream of {goal_id} could be opened"
            client = self.clients[self.count("tries to open a stream") % len(self.clients)]
            headers = {"Last-Event-ID": str(heard[-1]["cursor"])} if heard else {}
            with (
                suppress(httpx.TransportError),
                client.stream("GET", f"/goals/{goal_id}/events/stream", headers=headers) as response,
            ):
                if response.status_code == 200:
                    self.count("streams opened")
                    for event in _events(response):
                        silent_since_s = time.monotonic()
                        heard += [event] if "event" in event else []
            time.sleep(PAUSE_S)


def is_unavailable(response):
    is_json = response.headers["Content-Type"] == "application/json"
    return response.status_code == 503 and is_json and response.json()["error"] == "unavailable"


def _events(response):
    data = None
    for line in response.iter_lines():
        if line.startswith("data: "):
            data = line.removeprefix("data: ")
        elif not line and data:  # an event counts only once it is whole
            yield json.loads(data)
            data = None
