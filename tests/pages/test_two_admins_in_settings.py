"""A form of the settings never puts back what another admin saved after it was drawn."""

import re

import pytest

from console.pages.phrases import told_apart
from orchestrations.tenancy.models import Team
from tests.support.definitions import desk

MAIL = {"from_address": "help@example.com", "transport": "smtp", "host": "smtp.example.com", "security": "tls"}
SERVICE = {"connection-url": "https://shop.example.com", "connection-auth": "bearer"}
SUBSCRIBER = {"url": "https://hooks.example.com", "events": "replies"}


def retention(admin, api):
    return "/settings/retention", {}, "ended_for_ms", ["30 d", "365 d"]


def outgoing_mail(admin, api):
    return "/settings/mail-out", MAIL, "from_name", ["Help", "Support"]


def team(admin, api):
    admin.post("/settings/teams/new", {"name": "tier-2"})
    return f"/settings/teams/{Team.objects.get().pk}", {}, "name", ["billing", "sales"]


def connection(admin, api):
    api.do("/connections", name="shop", kind="http", url=SERVICE["connection-url"])
    return "/settings/connections/shop/edit", SERVICE, "connection-max_calls_at_once", ["1", "2"]


def subscription(admin, api):
    admin.post("/settings/subscriptions/new", SUBSCRIBER)
    path = re.search(r'href="(/settings/subscriptions/[^"]+)"', admin.get("/settings/subscriptions").text)[1]
    return f"{path}/edit", SUBSCRIBER, "name", ["CRM", "Warehouse"]


def mailbox(admin, api):
    api.publish(desk())
    new = "/settings/mailboxes/new/postmark"
    rest = {"orchestration": admin.get(new).context["form"].fields["orchestration"].choices[0][0]}
    return admin.post(new, rest | {"name": "Inbox"}).url, rest, "name", ["Help", "Sales"]


def stamp_of(page):
    return dict([re.search(r'name="([\w-]*drawn)" value="([^"]*)"', page.text).groups()])


@pytest.mark.parametrize("setting", [retention, outgoing_mail, team, connection, subscription, mailbox])
def test_the_second_to_save_is_told_and_can_save_once_they_have_seen_it(console_as, api, setting):
    admin = console_as()
    path, rest, field, (first, second) = setting(admin, api)
    drawn = rest | stamp_of(admin.get(path))

    for _ in range(2):  # the same again overwrites nothing
        assert "meanwhile" not in admin.post(path, drawn | {field: first}).text
    assert "Someone has changed this meanwhile" in admin.post(path, drawn | {field: second}).text
    again = admin.get(path)
    assert f'value="{first}"' in again.text

    admin.post(path, rest | stamp_of(again) | {field: second})
    assert f'value="{second}"' in admin.get(path).text


def test_a_connection_that_may_not_be_called_says_so_as_it_is_saved(console_as, settings):
    settings.ALLOWED_PRIVATE_HOSTS = []
    given = SERVICE | {"connection-name": "shop", "connection-url": "http://127.0.0.1:8080"}
    saved = console_as().post("/settings/connections/new/http/form", given)
    assert "list 127.0.0.1:8080 in OUTLAST_ALLOWED_PRIVATE_HOSTS" in saved["HX-Trigger"]


def test_choices_with_one_name_show_their_ids():
    labels = told_apart({"plan": "Plan", "plan-2": "Plan", "verify": "Verify", "a": "", "b": ""})
    assert list(labels.values()) == ["Plan (plan)", "Plan (plan-2)", "Verify", "a", "b"]
