"""A workspace that holds one of everything, for the table of routes to name."""

import json

from console.accounts import first_start
from console.accounts.links import new_login_path
from goals.changes.scenarios import from_case
from goals.deliveries import destinations
from goals.mail.models import MailAccount, Mailbox
from goals.models import Attachment, Case, Notification, SavedTab
from goals.reports import keeping
from orchestrations import library
from orchestrations.tenancy import access, invitations, members
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import Invitation, Token
from tests.support import mails
from tests.support.definitions import desk, end, graph, hold, link, one_run, signal, task, two_nodes
from tests.support.people import person
from tests.support.webhooks import Hook, save_workflow

PRIVATE = "acme-only"  # in all its names and texts, and in none of its ids
FOR_ADMINS = f"{PRIVATE}-admins"


def build(api, smtp, subscriber):
    """The values for the names in braces."""
    owner = person("admin")
    caller = access.caller_for(owner)
    members.add_team(caller, "everyone", [person(role, role).pk for role in Role])
    names = _work(api, caller) | _case(api) | _settings(api, caller, smtp, subscriber) | _people(caller, owner)
    keeping.take_turn()  # or a report would, and so change rows
    return names


def _work(api, caller):
    named = {"name": PRIVATE}
    goal = api.start(api.publish(one_run(task("step")) | named, "flow"), PRIVATE, metadata={"large": PRIVATE * 100})
    claimed = api.do("/tasks/claim")["task"]
    waiting = api.start(graph([hold("hold", signal()), end()], [link("hold", "woken", "done")]) | named, PRIVATE)
    handing = api.start(two_nodes({"approval": {"required": True}}) | named, PRIVATE)
    handing.transition("on")
    draft, seen = library.get(caller.workspace, "flow"), goal.projection()
    return {
        "flow": "flow",
        "draft": draft.pk,
        "stamp": draft.updated_at_ms,
        "workflow": save_workflow(api, name=PRIVATE),
        "article": api.do("/articles", title=PRIVATE, body=PRIVATE)["article"]["article_id"],
        "saved": api.do("/saved-replies", name=PRIVATE, text=PRIVATE)["saved_reply"]["reply_id"],
        "goal": goal.id,
        "schedule": api.do("/schedules", **named, orchestration_id="flow", cron="@yearly")["schedule"]["schedule_id"],
        "seen": seen["goal"]["updated_at_ms"],
        "pause": next(action["id"] for action in seen["actions"] if action["kind"] == "pause"),
        "digest": json.dumps(goal.get("/events")).partition('"$value": "')[2].partition('"')[0],
        "run": claimed["run_id"],
        "task": claimed["task_id"],
        "lease": claimed["lease"],
        "waiting": waiting.id,
        "wait": waiting.get("/waits")["waits"][0]["wait_id"],
        "handing": handing.id,
        "handoff": handing.get("/handoffs")["handoffs"][0]["handoff_id"],
    }


def _case(api):
    picture = mails.attached(mails.PNG, "image/png", 'attachment; filename="photo.png"')
    mail = mails.mail(*mails.multipart("mixed", mails.part(PRIVATE), picture), subject=PRIVATE)
    case = mails.Door(api, api.publish(desk() | {"name": PRIVATE}, "desk")).send(mail)
    case.update("reply", text=PRIVATE, seen_seq=1).raise_for_status()
    case.update("escalate", to="everyone").raise_for_status()
    messages = case.messages()
    customer = api.do("/customers", address="spam@example.com", name=PRIVATE, notes=PRIVATE, blocked=True)["customer"]
    spam = mails.mail(PRIVATE, sender="spam@example.com")
    api.client.post("/cases/mail?orchestration_id=desk", content=spam).raise_for_status()
    return {
        "desk": "desk",
        "customer": customer["customer_id"],
        "blocked_mail": api.get("/blocked-mail")["mails"][0]["mail_id"],
        "case": case.record()["case_id"],
        "key": case.address["key"],
        "attachment": Attachment.objects.get().attachment_id,
        "reply": next(message["seq"] for message in messages if message["type"] == "reply"),
        "notification": Notification.objects.latest("pk").pk,
    }


def _settings(api, caller, smtp, subscriber):
    smtp.use_for(api, from_name=FOR_ADMINS)
    api.do("/connections", name="shop", kind="http", url=f"{subscriber.url}/{FOR_ADMINS}")
    subscribed = api.do("/subscriptions", url=subscriber.url, events=["replies"], name=FOR_ADMINS)
    hook = Hook(api, name=PRIVATE)
    hook.send({"text": PRIVATE})
    inbox = library.get(caller.workspace, "desk")
    from_case.make(caller, Case.objects.get().case_id)
    box = Mailbox.objects.create(workspace=caller.workspace, orchestration=inbox, kind="postmark", name=FOR_ADMINS)
    account = MailAccount.objects.create(workspace=caller.workspace, kind="google", username=FOR_ADMINS)
    return {
        "connection": "shop",
        "subscription": subscribed["subscription"]["subscription_id"],
        "room": destinations.add_chat(caller, FOR_ADMINS, subscriber.url, "").public_id,
        "hooked": hook.workflow,
        "trigger": hook.id,
        "callback": hook.url.rpartition("/")[2],
        "delivery": hook.deliveries()[0]["delivery_id"],
        "mailbox": box.mailbox_id,
        "account": account.account_id,
    }


def _people(caller, owner):
    program = members.add_service_account(caller, f"{PRIVATE}-program", Role.SERVICE)
    access.issue_token(program, FOR_ADMINS)
    tab = SavedTab.objects.create(workspace=caller.workspace, name=PRIVATE, query="view=open&tag=late")
    secret = invitations.invite(caller, "guest@example.com", Role.VIEWER)
    return {
        "workspace": caller.workspace.slug,
        "member": person(f"{PRIVATE}-colleague", "viewer").pk,
        "program": program.pk,
        "tab": tab.pk,
        "token": Token.objects.get(membership=program).pk,
        "team": members.teams(caller.workspace).get(name="everyone").pk,
        "invitation": Invitation.objects.get().pk,
        "join_link": secret,
        "login_link": new_login_path(owner).rpartition("/")[2],
        "first_link": first_start.new_path().rpartition("/")[2],
    }
