"""No page asks the database once for each row that it lists."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestrations.tenancy import access, invitations, members
from orchestrations.tenancy.actor import Role
from tests.support.definitions import approval, desk, one_run, step
from tests.support.people import person
from tests.support.webhooks import Hook

LISTS = [
    *("/cases", "/cases?q=parcel", "/goals", "/attention", "/notifications", "/orchestrations", "/workflows"),
    *(f"/settings/{page}" for page in ("members", "teams", "tokens", "audit", "connections", "webhooks")),
    *("/reports", "/settings/notifications"),
]


def add_one_of_everything(api, caller, name):
    member = person(name, "operator")
    access.issue_token(member)
    members.add_team(caller, name, [member.pk])
    members.add_service_account(caller, f"{name}-program", Role.SERVICE)
    invitations.invite(caller, f"{name}@example.org", Role.VIEWER)
    api.do("/connections", name=name, kind="http", url="https://shop.example")
    Hook(api).send({})
    api.start(one_run(step("ask", wait=approval())))
    case = api.case(desk())
    case.say("Where is my parcel?")
    case.update("escalate", to="admin").raise_for_status()


def test_lists_take_as_many_queries_for_four_of_everything_as_for_one(api, console_as):
    caller, client = access.caller_for(person("admin")), console_as(user="admin")

    def queries_of(path):
        assert client.get(path).status_code == 200  # which also fills the cache of published versions
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        return len(queries)

    add_one_of_everything(api, caller, "first")
    for_one = {path: queries_of(path) for path in LISTS}
    for name in ("second", "third", "fourth"):
        add_one_of_everything(api, caller, name)

    assert {path: queries_of(path) for path in LISTS} == for_one
