"""The demo workspace: the examples, with three weeks of goals and cases that the real engine has run."""

from django.db import transaction

from console.accounts.first_start import DEMO_SLUG
from console.examples import catalogue, stage
from console.examples.stories import STORIES, Cast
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


@transaction.atomic
def load() -> Membership:
    """Returns its admin. It runs at every `serve --demo`, and leaves a demo that is already there as it is."""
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
    stage.play(admin.workspace, [story(cast) for story in STORIES])
