"""Merges that truly overlap with each other and with the customer, on PostgreSQL and with real workers."""

from functools import partial

from tests.engine.test_races import together
from tests.support.definitions import desk
from tests.support.driving import Api
from tests.support.waiting import wait_until


def test_each_into_the_other_while_the_customer_writes_to_both_loses_and_doubles_nothing(postgres_server, workspace):
    api = Api(postgres_server.api(workspace=workspace))
    name = api.publish(desk(quiet_window_ms=50))
    pairs = [(api.case(name), api.case(name)) for _ in range(4)]
    for a, b in pairs:
        for case in (a, b):
            case.say(f"{case.address['key']} 0", author="anna@example.com")
        merges = [partial(one.update, "merge", into=other.address["key"]) for one, other in ((a, b), (b, a))]
        mails = [partial(case.say, f"{case.address['key']} {number}") for case in (a, b) for number in (1, 2)]
        answers = together(*merges, *mails)
        assert sorted(answer.status_code for answer in answers[:2]) in ([200, 200], [200, 409])

    def is_at_rest(pair):
        records = [case.record() for case in pair]
        return not all(one["merged_into"] for one in records) and not any(
            one["merged_into"] and one["unanswered"] for one in records
        )

    for pair in pairs:
        wait_until(partial(is_at_rest, pair))
        kept = [one for case in pair for one in case.messages() if one["type"] == "message" and "moved_to" not in one]
        assert sorted(one["text"] for one in kept) == sorted(
            f"{case.address['key']} {n}" for case in pair for n in "012"
        )
        replies = " ".join(text for case in pair for text in case.replies())
        assert [one["text"] for one in kept if replies.count(one["text"]) > 1] == []
    postgres_server.manage("verify")
