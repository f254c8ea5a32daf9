"""Cases that people, workflows and models share: drafts, labels, merges, customers, redactions and imported history."""

import io
import tempfile
from pathlib import Path

from django.core.management import call_command

from goals import tasks
from goals.models import Due, Goal
from goals.queries import goal_queries
from goals.workers import suggestions
from orchestrations.clock import now_ms
from tests import histories
from tests.histories import checking
from tests.histories.case_states import SLA, seen
from tests.support import archives
from tests.support import definitions as d
from tests.support.definitions import DAY
from tests.support.driving import ok
from tests.support.mails import PNG, Door, attached, mail, multipart, part
from tests.support.outside import Service, Tools, calls, says


def fill(api):
    """Lets no time pass."""
    tagging = d.step("tag", action={"kind": "update", "update": {"type": "tag", "add": ["sorted"]}})
    spec = d.desk(tagging, quiet_window_ms=0, clocks=[SLA])
    spec["nodes"][0]["wait"] = {"kind": "inbox", "timeout": d.timeout(7 * DAY)}
    desk = api.publish(spec, "people-desk")
    _labelled(api, desk)
    _merged(api, desk)
    _imported(api, desk)
    _drafts(api)
    _held(api)
    _closing(api)
    _customers(api)
    _model(api)


def _asking(api, desk, key, **fields):
    case = api.case(desk, key)
    case.say("Where is my kettle?", **fields)
    return case


def _labelled(api, desk):
    case = _asking(api, desk, "tagged, rated and reopened", requester="ida@example.com", cc=["tom@example.com"])
    ok(case.update("tag", add=["VIP", "Größe"], remove=["sorted"]))
    ok(case.update("assign_team", team="reviewers"))
    ok(case.update("note", text="Yours, @reviewers"))
    answer = {"text": "It is **on its way**", "markdown": True, "signature": "Ada", "ask_rating": True}
    ok(case.update("reply", **answer, **seen(case), then=[{"type": "close"}]))
    ok(case.update("rate", score="good", comment="Quick"))
    ok(case.update("reopen"))
    ok(_asking(api, desk, "snoozed").update("snooze", until_ms=now_ms() + DAY))
    first = {"requester": "ida@example.com", "subject": "A recall", "text": "Please send it back"}
    api.do("/cases", orchestration_id=desk, key="staff wrote first", idempotency_key="first", **first)
    machine = Door(api, desk).send(mail("I am away", sender="eve@example.com", auto_submitted="auto-replied"))
    ok(machine.update("from_person"))
    api.do("/saved-replies", name="Thanks", text="Thank you, {{ customer.name }}", updates=[{"type": "close"}])


def _merged(api, desk):
    def merged(key, customer="ida@example.com", **fields):
        _asking(api, desk, f"survivor of {key}", requester="ida@example.com")
        duplicate = _asking(api, desk, key, requester=customer)
        ok(duplicate.update("merge", into=f"survivor of {key}", **fields))
        return duplicate

    same, separated = merged("a duplicate"), merged("a duplicate that was separated")
    other = merged("another customer's duplicate", "tom@example.com", different_customers=True)
    checking.pass_word()
    same.say("Anyone?")
    ok(separated.update("reopen"))
    ok(other.update("reply", text="Yours left today", **seen(other)))
    checking.pass_word()
    merged("a duplicate whose survivor has not heard")


def _imported(api, desk):
    rated = archives.ticket(satisfaction_rating={"score": "bad", "comment": "Slow"})
    unsolved = archives.ticket(2, [archives.comment(4, archives.ANNA, "The lid is loose")], status="open")
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "tickets.json")).write_bytes(archives.ndjson(rated, unsolved))
        options = "--workspace", histories.WORKSPACE, "--orchestration", desk
        call_command("import", *options, source, stdout=io.StringIO(), stderr=io.StringIO())
    api.case(desk, "zendesk-1").say("The new one leaks too")


def _drafts(api):
    desk = api.publish(d.desk(d.reply("It left today", review=True), quiet_window_ms=0), "drafting-desk")
    _asking(api, desk, "its draft waits").say("The red one")
    ok(_asking(api, desk, "its draft was discarded").update("discard_draft"))
    sent = _asking(api, desk, "its draft was edited")
    ok(sent.update("reply", text="It left on Monday", draft_id=sent.record()["draft"]["draft_id"], **seen(sent)))


def _held(api):
    desk = api.publish(d.desk(d.task("pay", "held-payments", acts=True), quiet_window_ms=0), "paying-desk")
    for action in ("go_ahead", "drop"):
        case = _asking(api, desk, f"its held step met {action}")
        case.say("Never mind")
        ok(case.goal().act(action))


def _closing(api):
    spec = d.desk(quiet_window_ms=0)
    edges = [*spec["edges"], d.link("inbox", "close", "file"), d.link("file", "filed", "done", when="true")]
    desk = api.publish(d.graph([*spec["nodes"], d.work("file", d.task("file"))], edges, case=spec["case"]), "filing")
    case = _asking(api, desk, "on its close edge")
    ok(case.update("close", reason="solved", **seen(case)))


def _customers(api):
    greeting = d.reply("Hello {{ customer.name }}, you wrote: {{ case.batch[0].text }}")
    desk = api.publish(d.desk(greeting, quiet_window_ms=0), "greeting-desk")
    api.do("/customers", address="uma@example.com", name="Uma", fields={"plan": "gold"}, notes="Calls on Fridays")
    parts = multipart("mixed", part("My card is 4111 1111 1111 1111"), attached(PNG, "image/png"))
    case = Door(api, desk).send(mail(*parts, sender="uma@example.com", subject="A card"))
    case.say("My password is sw0rdfish")
    messages = f"/cases/{case.record()['case_id']}/messages"
    api.do(f"{messages}/1/redact", attachment_id=case.messages()[0]["attachments"][0]["id"])
    api.do(f"{messages}/3/redact")
    api.do("/customers", address="spam@example.com", blocked=True)
    assert ok(Door(api, desk).post(mail("Buy now", sender="spam@example.com")))["blocked"]


def _model(api):
    model, tools = Service(says("Noted.")), Tools()
    api.do("/connections", name="small", kind="model", url=f"{model.url}/v1", model="small", context_tokens=3_000)
    api.do("/connections", name="orders", kind="mcp", url=tools.url)
    api.do("/articles", title="Refunds", body="Refunds are for **30 days**.")
    action = {"kind": "agent", "connection": "small", "conversation": True, "tools": ["orders/refund"]}
    steps = d.step("think", action=action), d.reply("{{ steps.think.?text.orValue('Done') }}", after=["think"])
    desk = api.publish(d.desk(*steps, quiet_window_ms=0), "model-desk")

    def think(case, *answers):
        model.script = list(answers)
        due = Due.objects.get(kind="effect", goal__goal_id=case.goal().id)
        tasks.run_job(due.goal_pk, due.number)
        return case

    refund = calls(("refund", {"order": 7}))
    think(_asking(api, desk, "its model's call awaits approval"), refund)
    approved = think(_asking(api, desk, "its model's call was approved"), refund)
    ok(approved.goal().act("approval", decision="approve"))
    think(approved)
    handed = think(_asking(api, desk, "its model handed over"), calls(("hand_over", {"reason": "A complaint"})))
    (view,) = goal_queries.views(checking.admin(), Goal.objects.filter(goal_id=handed.goal().id))
    suggestions.suggest(checking.admin(), view)
    long = api.case(desk, "summarized by its model")
    for number in range(3):
        long.say(f"Part {number}. " + "lamp " * 600)
        think(long)
    model.stop()
    tools.stop()
    assert tools.called == [("refund", {"order": 7})]
