"""Whoever presses again after a lost answer is told that the first try went through, and gets no second."""

import pytest

from goals.deliveries.models import Destination
from goals.mail.models import Mailbox
from goals.schedules.models import Schedule
from goals.webhooks.models import Trigger
from orchestrations.models import Orchestration, StoredWorkflow
from orchestrations.tenancy.models import Token
from tests.support import definitions as d
from tests.support.people import audit_log

URL = "https://hooks.example.com/in"
HOURLY = {"repeats": "interval", "every_ms": "1 h", "timezone": "UTC", "overlap": "skip"}
MAKERS = {
    "a schedule": ("/schedules/new", Schedule, HOURLY),
    "a trigger": ("/settings/webhooks/new", Trigger, {"purpose": "waits", "signature_scheme": "standard_webhooks"}),
    "a token": ("/settings/tokens/new", Token, {"life_ms": "never"}),
    "a subscription": ("/settings/subscriptions/new", Destination, {"url": URL, "events": "replies"}),
    "a chat room": ("/settings/notifications/chat", Destination, {"chat-url": URL}),
    "a mailbox": ("/settings/mailboxes/new/postmark", Mailbox, {}),
    "an orchestration": ("/library/orchestrations", Orchestration, {}),
    "a workflow": ("/library/workflows", StoredWorkflow, {}),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_second_one_needs_another_name(kind, console_as, api):
    admin, (path, model, fields) = console_as(), MAKERS[kind]
    desk, job = api.publish(d.desk()), api.publish(d.one_run(d.task("work")))
    fields = fields | {"orchestration": Orchestration.objects.get(slug=desk).pk, "orchestration_id": job}
    before = model.objects.count()

    def make(name):
        return admin.post(path, fields | {"name": name, "chat-name": name})

    make("Nightly")
    logged = audit_log()
    assert f"There is already {kind} “Nightly”." in make("Nightly").text
    assert (model.objects.count(), audit_log()) == (before + 1, logged)

    make("Weekly")
    assert model.objects.count() == before + 2


def test_a_subscription_with_no_name_goes_by_its_host(console_as):
    admin, (path, model, fields) = console_as(), MAKERS["a subscription"]
    admin.post(path, fields)

    assert "There is already a subscription “hooks.example.com”." in admin.post(path, fields).text
    assert model.objects.count() == 1


def test_two_people_may_each_have_a_token_of_one_name(console_as):
    for user in ("ada", "grace"):
        console_as(user=user).post("/settings/tokens/new", {"name": "Laptop", "life_ms": "never"})

    assert Token.objects.filter(name="Laptop").count() == 2
