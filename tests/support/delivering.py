"""What the step workers would do for all that goes out, in this process. And a receiver of webhooks on loopback."""

import pytest

from goals import tasks
from goals.deliveries import backlog
from goals.deliveries.models import Destination
from goals.models import NO_GOAL, Due
from orchestrations.clock import now_ms
from tests.support.outside import Answer, Service
from tests.support.programs import free_port
from tests.support.waiting import wait_until


@pytest.fixture
def deliver(db, settings):
    """Each call sends what is due by now: replies, notifications and events. It allows 127.0.0.1."""
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]

    not_held = Destination.objects.filter(workspace__held_since_ms=None)

    def send_what_is_due():
        while due := Due.objects.filter(kind="reply", failures=0, at_ms__lte=now_ms()).order_by("at_ms").first():
            tasks.mail_reply(due.goal_pk, due.number)
        while destination_pks := [pk for pk in backlog.due_destinations() if not_held.filter(pk=pk).exists()]:
            backlog.hint(destination_pks)
            tasks.deliver(NO_GOAL, destination_pks[0])

    return send_what_is_due


class Receiver:
    """`answer` gives the status for a request, or a status and a body. Only what got a 2xx is in `received`."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.received, self.asked, self.answer = [], [], lambda posted: 200

    def start(self):
        self._service = Service(self._take, port=self.port)
        return self

    def stop(self):
        self._service.stop()

    def wait_for(self, count):
        wait_until(lambda: len(self.received) >= count, timeout_s=90)
        return self.received

    def _take(self, posted):
        self.asked.append(posted)
        answer = self.answer(posted)
        status, body = answer if isinstance(answer, tuple) else (answer, "")
        if status < 300:
            self.received.append(posted)
        return Answer(status, body.encode(), {"Location": self.url})


@pytest.fixture
def subscriber():
    receiver = Receiver().start()
    yield receiver
    receiver.stop()
