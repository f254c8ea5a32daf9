"""Cases that are stopped where people, customers and workflows meet, and replies in every state of being mailed."""

import json

from goals import tasks
from goals.models import Due
from orchestrations.clock import now_ms
from tests.support import definitions as d
from tests.support.definitions import DAY, HOUR, MINUTE, SECOND
from tests.support.driving import ok
from tests.support.mails import PNG, Door, answer_to, attached, delivery_report, mail, multipart, part

SLA = {"clock_id": "reply", "starts": "message", "stops": "reply", "target_ms": 4 * HOUR}


def fill(api, pass_time, smtp):
    desk = api.publish(d.desk(quiet_window_ms=0, clocks=[SLA]), "prompt-desk")
    _updates(api, desk)
    _overtaken(api)
    _timeouts(api, pass_time)
    _mailed(api, pass_time, smtp, desk)
    _refunds(api)


def seen(case):
    return {"seen_seq": case.record()["last_seq"]}


def _updates(api, desk):
    """Sends every kind of update, with all of its fields and with the fewest."""
    case = api.case(desk, "every update")
    case.say("Hello", author="anna@example.com", subject="Größe", payload={"n": 2.0, "a": [2]}, sent_at_ms=now_ms())
    case.say("Shipped", type="parcel", event_id=8823)
    event = json.dumps({**case.address, "event_id": "with a file", "text": "See the picture"})
    ok(api.client.post("/cases/events", data={"event": event}, files={"file": ("dot.png", PNG, "image/png")}))
    ok(case.update("note", text="A regular"))
    ok(case.update("assign", assignee="ada"))
    ok(case.update("assign", assignee=None))
    ok(case.update("escalate", to="reviewers"))
    ok(case.update("set", priority="urgent", subject="Size", fields={"z": 2.0, "a": 2}, summary="Wrong size"))
    ok(case.update("set", fields={"z": None}))
    ok(case.update("set", priority="low"))
    ok(case.update("take_over"))
    case.say("Is a person there?")
    ok(case.update("reply", text="Yes", **seen(case)))
    case.say("Thanks")
    ok(case.update("dismiss", **seen(case)))
    ok(case.update("hand_back"))
    ok(case.update("close", reason="solved", **seen(case)))
    case.say("One more thing")
    ok(case.update("close", **seen(case)))

    held = api.case(desk, "taken over with a message unanswered")
    held.say("Hello")
    ok(held.update("take_over"))
    held.say("Anyone?")


def _overtaken(api):
    slow = api.publish(d.desk(d.task("look"), d.reply("Found it", after=["look"]), quiet_window_ms=0), "slow-desk")

    def interrupted(key, interrupt, times=1):
        case = api.case(slow, key)
        case.say("Where is it?")
        for _ in range(times):
            interrupt(case)
            case.goal().finish_task({})
        return case

    interrupted("overtaken by the customer", lambda case: case.say("Never mind"))
    interrupted("overtaken three times", lambda case: case.say("And another thing"), 3).say("And a fourth")
    interrupted("overtaken by a reply", lambda case: ok(case.update("reply", text="Here", **seen(case))))
    interrupted("overtaken by a take-over", lambda case: ok(case.update("take_over")))


def _timeouts(api, pass_time):
    spec = d.desk(quiet_window_ms=0)
    spec["nodes"][0]["wait"] = {"kind": "inbox", "timeout": d.timeout(2 * DAY, "resume")}
    spec["nodes"] += [d.work("nudge", d.reply("Are you still there?")), d.hold("last", d.timer(DAY))]
    spec["edges"] += [d.link("inbox", "timeout", "nudge"), d.link("nudge", "nudged", "last", when="true")]
    spec["edges"].append(d.link("last", "woken", "done"))
    patient = api.publish(d.graph(spec["nodes"], spec["edges"], case=spec["case"]), "patient-desk")
    api.case(patient, "its inbox timed out").say("Hello")
    pass_time(2 * DAY + MINUTE)
    api.case(patient, "its inbox will time out").say("Hello")
    held = api.case(patient, "taken over while its inbox counts")
    held.say("Hello")
    ok(held.update("take_over"))


def _mailed(api, pass_time, smtp, desk):
    door = Door(api, desk)

    def answered(name, *answers):
        smtp.answers += answers
        case = door.send(mail(f"My reply is {name}", sender=f"{name}@example.com", subject=name))
        pass_time(1)
        send_due_replies()
        return case

    def resend(case):
        api.do(f"/cases/{case.record()['case_id']}/messages/2/resend")

    answered("sent")
    door.send(answer_to(smtp.received[-1], "Thank you", sender="sent@example.com"))
    pass_time(1)
    answered("bounced")
    ok(door.post(delivery_report(smtp.received[-1].raw)))
    answered("refused", "550 No such user")
    resend(answered("resent", "550 Mailbox locked"))
    answered("late", "451 Try later")
    pass_time(10 * SECOND)
    send_due_replies()
    unsent_again = answered("waiting", "550 Mailbox locked")
    deferred = answered("deferred", "451 Try later")
    ok(deferred.update("reply", text="This one waits its turn", **seen(deferred)))
    resend(unsent_again)
    door.send(mail(*multipart("mixed", part("No id"), attached(PNG, "image/png")), message_id=None))


def send_due_replies():
    while due := Due.objects.filter(kind="reply", failures=0, at_ms__lte=now_ms()).order_by("at_ms").first():
        tasks.mail_reply(due.goal_pk, due.number)


def _refunds(api):
    """Stops an acting step at each of its stages after an approval, with and without a message that came since."""
    policy = {"max_attempts": 2, "initial_delay_ms": HOUR}
    pay = d.task("pay", "{queue}", after=["check"], acts=True, retry_policy=policy)
    for stage in ("awaiting approval", "on offer", "held", "backing off", "failed", "paid"):
        pay["action"]["queue"] = queue = f"refund-{stage.replace(' ', '-')}"
        steps = d.step("check", wait=d.approval()), pay, d.task("file", after=["pay"]), d.reply("Paid", after=["file"])
        desk = api.publish(d.desk(*steps, quiet_window_ms=0, clocks=[SLA]), queue)
        for key in (f"refund {stage}, then a message", f"refund {stage}"):
            case = api.case(desk, key)
            case.say("A refund, please")
            if stage != "awaiting approval":
                ok(case.goal().act("approval", decision="approve"))
            if stage in ("held", "backing off", "failed", "paid"):
                _work_on(api, queue, stage)
            if key.endswith("message"):
                case.say("I have changed my mind")
    late = api.case("refund-on-offer", "refund approved over a message")
    late.say("A refund, please")
    late.say("To my other card")
    ok(late.goal().act("approval", decision="approve"))


def _work_on(api, queue, stage):
    task = api.do("/tasks/claim", queue=queue, lease_ms=HOUR)["task"]
    if stage == "paid":
        api.do(f"/tasks/{task['task_id']}/complete", lease=task["lease"], output={"paid": 2.0})
    elif stage != "held":
        api.do(
            f"/tasks/{task['task_id']}/fail",
            lease=task["lease"],
            error="No bank",
            retryable=stage != "failed",
            did_nothing=True,
        )
