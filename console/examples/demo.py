"""The demo workspace: the examples, with real goals and cases on them."""

from django.db import transaction

from console.examples import catalogue
from goals import engine
from goals.kernel.commands import Receive
from orchestrations import library
from orchestrations.tenancy.access import Caller, caller_for, ensure_member
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership, Team


@transaction.atomic
def load() -> Membership:
    """Returns its admin. It runs at every `serve --demo`, and leaves a demo that is already there as it is."""
    admin = ensure_member("demo", "demo", Role.ADMIN)
    if not library.all_of(admin.workspace).exists():
        Team.objects.get_or_create(workspace=admin.workspace, name="tier-2")[0].members.add(admin)
        _fill(caller_for(admin))
    return admin


def _fill(caller: Caller) -> None:
    for example in ("delivery", "support"):
        catalogue.publish(caller, example)
    engine.start(caller, "delivery", "Move the invoices to the new database", "demo-1", {"passes_in_round": 1})
    engine.start(caller, "delivery", "Ship the new checkout page", "demo-2", {"passes_in_round": 3})
    conversations = {
        "ticket-1001": ["I would like a refund for order 5521.", "Sorry, I mean an exchange: it is the wrong size."],
        "ticket-1002": ["I was charged twice for order 7740."],
        "ticket-1003": ["Do you ship to Iceland?"],
    }
    for key, texts in conversations.items():
        for place, text in enumerate(texts):
            event = Receive(f"demo-{place}", author=f"{key}@example.com", text=text, subject=texts[0])
            engine.tell_case(caller, "support", key, event)
