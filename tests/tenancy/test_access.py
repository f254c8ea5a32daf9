from datetime import UTC, datetime, timedelta

import pytest

from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from orchestrations.tenancy.actor import Actor, Role
from orchestrations.tenancy.models import LoginLink, Membership, Team, Token, User

pytestmark = pytest.mark.django_db


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(datetime(2030, 1, 1, tzinfo=UTC), tick=False)
    return time_machine


@pytest.fixture
def ada(clock):
    return access.ensure_member("acme", "ada", Role.OPERATOR)


def join(membership, team):
    Team.objects.create(workspace=membership.workspace, name=team).members.add(membership)


def test_a_token_acts_with_the_role_and_teams_of_its_own_workspace(ada):
    elsewhere = access.ensure_member("globex", "ada", Role.ADMIN)
    join(ada, "billing")
    join(ada, "tier-2")
    join(elsewhere, "security")

    caller = access.caller_for_token(access.issue_token(ada))

    assert caller == access.caller_for(ada)
    assert caller.actor == Actor("ada", Role.OPERATOR, frozenset({"billing", "tier-2"}))
    assert caller.workspace.slug == "acme"
    assert [team.name for team in Team.objects.of(elsewhere.workspace)] == ["security"]


def test_a_token_in_steady_use_costs_one_query_and_its_use_is_recorded_now_and_then(
    ada, clock, django_assert_num_queries
):
    token = access.issue_token(ada)
    access.caller_for_token(token)

    with django_assert_num_queries(1):
        assert access.caller_for_token(token).workspace.name == "acme"
    clock.shift(timedelta(minutes=5))
    access.caller_for_token(token)

    assert Token.objects.get().last_used_at_ms == now_ms()


def test_no_secret_is_stored(ada):
    token, link = access.issue_token(ada), access.issue_login_link(ada)

    stored = f"{Token.objects.values().get()} {LoginLink.objects.values().get()}"
    assert token.removeprefix(access.TOKEN_PREFIX) not in stored
    assert link not in stored
    assert access.caller_for_token(Token.objects.get().digest) is None


@pytest.mark.parametrize("text", ["", "outlast_", "\x00", "\ud800", "é" * 10_000])
def test_other_text_is_no_token(ada, text):
    access.issue_token(ada)

    assert access.caller_for_token(text) is None


def test_a_token_works_until_it_expires(ada, clock):
    token = access.issue_token(ada, expires_at_ms=now_ms() + 2000)

    clock.shift(1)
    assert access.caller_for_token(token)
    clock.shift(1)
    assert access.caller_for_token(token) is None


def test_revoking_a_token_leaves_the_others(ada):
    old, new = access.issue_token(ada, "old"), access.issue_token(ada, "new")

    access.revoke_token(Token.objects.get(name="old"))

    assert access.caller_for_token(old) is None
    assert access.caller_for_token(new)


@pytest.mark.parametrize(
    "remove", [lambda: Membership.objects.all().delete(), lambda: User.objects.update(is_active=False)]
)
def test_someone_who_is_removed_loses_tokens_and_links(ada, remove):
    token, link = access.issue_token(ada), access.issue_login_link(ada)

    remove()

    assert access.caller_for_token(token) is None
    assert access.redeem_login_link(link) is None


def test_a_login_link_works_once_and_for_fifteen_minutes(ada, clock):
    first, second = access.issue_login_link(ada), access.issue_login_link(ada)

    clock.shift(timedelta(minutes=14))
    assert [access.redeem_login_link(first), access.redeem_login_link(first)] == [ada, None]
    clock.shift(timedelta(minutes=1))
    assert access.redeem_login_link(second) is None


def test_ensuring_a_member_again_changes_only_the_role(ada):
    again = access.ensure_member("acme", "ADA", Role.VIEWER)

    assert (again.pk, again.user.username, again.role) == (ada.pk, "ada", "viewer")
    assert not again.user.has_usable_password()


@pytest.mark.parametrize(("slug", "username"), [("", "ada"), ("a/b", "ada"), ("acme", ""), ("acme", "x" * 151)])
def test_a_bad_name_is_refused_and_creates_nothing(slug, username):
    with pytest.raises(access.InvalidName, match="cannot name a"):
        access.ensure_member(slug, username, Role.ADMIN)

    assert not User.objects.exists()
