"""Due rows without a goal."""

import pytest
from django.core.management import CommandError, call_command

from goals import tasks
from goals.models import NO_GOAL, Due
from goals.retention import expiry
from goals.retention.models import Retention
from goals.store import due, lanes
from goals.workers.leases import LEASE_MS, Lease, renew
from goals.workers.routines import Again, Routine
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from tests.support.definitions import DAY, HOUR, MINUTE

pytestmark = pytest.mark.usefixtures("each_database")


@pytest.fixture
def owner(api, pass_time):
    """The key of a workspace whose pass of retention is due."""
    caller = access.caller_for(access.find_member("acme", "admin"))
    expiry.configure(caller, DAY, None)
    pass_time(HOUR)
    return caller.workspace.pk


def run(owner, work):
    Routine(expiry.PASS, expiry.SWITCHED_ON, work).run(owner)


def test_workers_find_a_row_without_a_goal_and_its_work_sets_its_next_time(owner):
    ((row,),) = lanes.heads({"retention": 1}, now_ms())[0].values()
    assert row.key == (NO_GOAL, "retention", owner)

    tasks.apply_retention(NO_GOAL, owner)

    assert Due.objects.values_list("at_ms", "sweep_at_ms", "lease").get() == (now_ms() + HOUR, now_ms() + HOUR, "")


def test_a_renewed_lease_keeps_others_out_and_a_time_set_meanwhile_stands(owner, pass_time):
    def work(_, held):
        pass_time(LEASE_MS - 1)
        renew([Lease(NO_GOAL, held.claimed.lease)])
        pass_time(LEASE_MS - 1)
        due.schedule(expiry.PASS, owner, owner, now_ms())
        run(owner, lambda *_: pytest.fail("Two ran at once."))
        assert not held.is_current()
        return Again(DAY)

    run(owner, work)

    assert Due.objects.values_list("at_ms", "sweep_at_ms").get() == (now_ms(), now_ms())


def test_a_worker_that_has_lost_its_lease_changes_nothing(owner, pass_time):
    def frozen(*_):
        pass_time(LEASE_MS)
        run(owner, lambda *_: Again(MINUTE, failed=True))
        return Again(DAY)

    run(owner, frozen)

    assert Due.objects.values_list("at_ms", "failures").get() == (now_ms() + MINUTE, 1)


def test_a_routine_that_throws_is_put_off_and_then_runs(owner, pass_time, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(expiry, "_batches", lambda _: 1 / 0)
        tasks.apply_retention(NO_GOAL, owner)
    assert Due.objects.values_list("sweep_at_ms", "failures").get() == (now_ms() + due.FIRST_BACKOFF_MS, 1)

    pass_time(LEASE_MS)
    tasks.apply_retention(NO_GOAL, owner)

    assert (Retention.objects.get().passed_at_ms, Due.objects.get().failures) == (now_ms(), 0)


def test_the_row_of_an_owner_that_has_gone_goes_too(owner):
    Retention.objects.all().delete()
    tasks.apply_retention(NO_GOAL, owner)
    assert not Due.objects.exists()


def test_verify_finds_a_routine_without_its_row(owner):
    call_command("verify")
    Due.objects.all().delete()
    with pytest.raises(CommandError, match="Due rows are missing: 1"):
        call_command("verify")
