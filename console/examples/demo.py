"""The demo workspace: the examples, with three weeks of goals and cases that the real engine has run."""

from django.db import transaction

from console.accounts.first_start import DEMO_SLUG
from console.examples import catalogue, stage
from console.examples.stories import STORIES, Cast
from goals.answering import saved
from orchestrations import clock, library
from orchestrations.spec.durations import parse_duration
from orchestrations.tenancy.access import caller_for, ensure_member
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Membership, Team

# A user belongs to the whole installation, so these have names that no real one will have.
_OTHERS = {
    "alice@example.com": Role.OPERATOR,
    "bob@example.com": Role.OPERATOR,
    "shop@example.com": Role.SERVICE,
    "billing@example.com": Role.SERVICE,
}
_GREETING = "Hello {{ customer.name == '' ? 'there' : customer.name.split(' ')[0] }},\n\n"
_SAVED_REPLIES = [
    saved.Content(
        name="Ask for a photo",
        text=_GREETING + "I am sorry about that. Could you send us **a photo** of it, and the number of your order?",
        updates=[{"type": "tag", "add": ["damaged"]}, {"type": "assign", "assignee": "{{ me }}"}],
    ),
    saved.Content(
        name="Glad that it is solved",
        text=_GREETING + "I am glad that it is solved. If anything else comes up, just answer this message.",
        updates=[{"type": "close"}],
    ),
]


@transaction.atomic
def load() -> Membership:
    """Makes the demo workspace, unless an earlier `serve --demo` has, and returns its admin."""
    admin = ensure_member(DEMO_SLUG, "demo", Role.ADMIN)
    if not library.all_of(admin.workspace).exists():
        _fill(admin)
    return admin


def _fill(admin: Membership) -> None:
    others = [ensure_member(DEMO_SLUG, name, role) for name, role in _OTHERS.items()]
    Team.objects.get_or_create(workspace=admin.workspace, name="tier-2")[0].members.add(admin, others[0])
    cast = Cast(*map(caller_for, [admin, *others]))
    with clock.set_to(clock.now_ms() - parse_duration("28 d")):
        for example in ("delivery", "support"):
            catalogue.publish(cast.you, example)
        for reply in _SAVED_REPLIES:
            saved.create(cast.alice, reply)
    stage.play(admin.workspace, [story(cast) for story in STORIES])
