"""The limits that take long to reach. Run by `make faults`."""

import pytest

from tests.faults.test_limits import api, capped, refuses
from tests.support import definitions as d

__all__ = ["api", "capped"]


def ticking(api):
    nodes = [d.hold("sleep", d.timer(1)), d.work("work", d.compute("one", 1)), d.end()]
    edges = [d.link("sleep", "woken", "work"), d.link("work", "again", "sleep", when="true")]
    return api.draft(d.graph(nodes, [*edges, d.link("work", "stop", "done")], goal_policy={"max_hops": 10**9}))


@pytest.mark.cpu_s(20)
def test_a_rehearsal_that_would_never_end(api):
    refuses(api.post(f"/orchestrations/{ticking(api)}/rehearse", start_at_ms=0, until_ms=d.DAY), "100,000 events")


@pytest.mark.cpu_s(20)
def test_a_rehearsal_just_within_its_limit(api):
    events = api.do(f"/orchestrations/{ticking(api)}/rehearse", start_at_ms=0, until_ms=14_280)["events"]
    assert 99_900 < len(events) <= 100_000
