"""Drafts, recipients, new cases, and a press that is repeated."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from goals.mail import servers
from orchestrations.clock import now_ms
from orchestrations.tenancy import access
from tests.desk.test_case_page import SILENT, path_of
from tests.support.definitions import DAY, MINUTE, desk, reply, task
from tests.support.driving import ok

REVIEWED = desk(reply("Re: {{ case.batch[0].text }}", review=True))


@pytest.fixture
def mail_server(api):
    admin = access.caller_for(access.find_member("acme", "admin"))
    servers.configure(admin, servers.MailSettings(from_address="help@shop.example", transport="postmark", secret="k"))


def test_drafts_show_in_the_queue_and_next_goes_through_them(api, maya, pass_time):
    name = api.publish(REVIEWED)
    first, second = api.case(name, "first"), api.case(name, "second")
    first.say("One")
    api.case(SILENT, "between").say("Help")
    second.say("Two")
    pass_time(MINUTE)

    assert maya.keys(view="drafts") == ["first", "second"]
    assert "Draft: Re: One" in maya.read("/cases")

    def next_after(case):
        link = re.search(r'id="next-case"[^>]*href="([^"]+)"', maya.html(path_of(case)))[1].replace("&amp;", "&")
        draft_id = case.record()["draft"]["draft_id"]
        assert maya.post(f"{path_of(case)}/updates/reply", text="Hi", seen_seq=1, draft_id=draft_id).status_code == 204
        return maya.client.get(link)["Location"]

    assert next_after(first) == f"{path_of(second)}?view=drafts"
    assert next_after(second) == "/cases?view=drafts"


def test_a_draft_that_cannot_be_withdrawn_is_flagged(api, maya, pass_time):
    case = api.case(desk(task("pay", acts=True), reply("Paid", after=["pay"], review=True)))
    case.say("Refund, please")
    pass_time(MINUTE)
    api.do(f"/tasks/{case.goal().tasks()[0]['task_id']}/complete", output={})
    assert "may be outdated" not in maya.read(path_of(case))

    case.say("Or rather not")

    assert "may be outdated: the customer has written since it was drafted. Paid" in maya.read(path_of(case))


def test_a_draft_that_a_colleague_discarded_is_not_sent(api, maya, pass_time):
    case = api.case(REVIEWED)
    case.say("Help")
    pass_time(MINUTE)
    draft_id = case.record()["draft"]["draft_id"]
    ok(case.update("discard_draft"))

    refused = maya.post(f"{path_of(case)}/updates/reply", "reply-seen", text="Hi", seen_seq=1, draft_id=draft_id)

    assert (refused.status_code, case.replies()) == (409, [])
    assert refused.text.startswith("Not sent: that draft")


@pytest.mark.parametrize(
    ("requester", "warning"),
    [
        (None, "The case has no address"),
        ("no-reply@forms.example", "Nobody reads mail to no-reply@forms.example"),
        ("help+x@shop.example", "help+x@shop.example is this desk's own address"),
        ("ida@example.com", None),
    ],
)
def test_the_composer_says_where_a_reply_reaches_nobody(api, maya, mail_server, requester, warning):
    case = api.case(SILENT)
    case.say("Help", requester=requester)

    said = re.search(r"reach nobody by mail\. (.*?)\. ", maya.read(path_of(case)))

    assert (said and said[1]) == warning


def test_recipients_are_shown_by_name_and_changed_without_undoing_a_colleague(api, maya):
    case, payload = api.case(SILENT), {"mail": {"name": "Ida Berg", "copied": [{"address": "bo@x.se", "name": "Bo"}]}}
    case.say("Help", author="ida@x.se", requester="ida@x.se", cc=["bo@x.se", "cy@x.se"], payload=payload)
    page = maya.read(path_of(case))
    assert "To Ida Berg ida@x.se Cc Bo bo@x.se cy@x.se" in page
    assert "No mail server is set up" in page

    ok(case.update("set", cc=["bo@x.se", "cy@x.se", "meanwhile@x.se"]))
    before = {"requester_before": "ida@x.se", "cc_before": "bo@x.se, cy@x.se"}
    for mistyped in ("bo@x.se di@x.se", "bo", "bo@x.se, di"):
        assert maya.post(f"{path_of(case)}/recipients", cc=mistyped, **before).status_code == 422
    maya.post(f"{path_of(case)}/recipients", requester="Eva <eva@x.se>", cc='bo@x.se; "D, I" <di@x.se>,', **before)

    assert (case.record()["requester"], case.record()["cc"]) == ("eva@x.se", ["bo@x.se", "meanwhile@x.se", "di@x.se"])
    stale = maya.post(f"{path_of(case)}/updates/reply", text="Dear Ida", seen_seq=1, requester_shown="ida@x.se")
    assert (stale.status_code, case.replies()) == (409, [])


def test_a_new_case_opens_once_and_can_be_snoozed(api, maya, mail_server):
    assert "needs a published orchestration" in maya.client.get("/cases/new").text
    name = api.publish(SILENT)
    typed = {"once": "1", "orchestration": name, "subject": "Your parcel", "text": "It is late."}
    assert "Nobody reads" in maya.post("/cases/new", requester="noreply@x.se", **typed).text

    (path,) = {maya.post("/cases/new", requester="ida@x.se", **typed)["HX-Redirect"] for _ in range(2)}

    assert "It is late." in maya.read(path)
    assert "has passed" in maya.post(f"{path}/updates/snooze", until_ms=now_ms() - 1, seen_seq=1).text
    maya.post(f"{path}/updates/snooze", until_ms=now_ms() + DAY, seen_seq=1)
    assert (maya.keys(), maya.keys(view="snoozed")) == ([], ["Your parcel"])


def test_the_reply_box_of_a_cancelled_case_reopens_it(api, maya):
    case = api.case(SILENT)
    case.say("Help")
    ok(case.goal().act("cancel"))
    assert " disabled" not in re.search(r'<textarea id="reply-text"[^>]*>', maya.html(path_of(case)))[0]

    for _ in range(2):
        sent = maya.post(f"{path_of(case)}/updates/reply", text="Sorry", seen_seq=1, reopen="true", once="1")
        assert sent.status_code == 204

    assert (case.record()["status"], case.record()["unanswered"], case.replies()) == ("open", 0, ["Sorry"])


def test_a_repeat_acts_once_without_its_file_and_again_with_a_new_one(api, maya):
    case = api.case(SILENT)
    case.say("Help")

    for names in (["log"], [], ["log"], ["other"], ["other"]):
        files = [SimpleUploadedFile(name, b"502") for name in names]
        assert maya.post(f"{path_of(case)}/updates/note", text="See", once="1", files=files).status_code == 204

    assert [[file["name"] for file in note["attachments"]] for note in case.messages()[1:]] == [["log"], ["other"]]
