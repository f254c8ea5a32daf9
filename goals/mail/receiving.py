"""Finds a mail's case, and stores the mail, its original and the case's event as one."""

from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import Q, QuerySet

from goals import engine
from goals.deliveries.models import MailedReply
from goals.desk import customers
from goals.kernel import commands as c
from goals.kernel.case_state import Details
from goals.kernel.permissions import authorize
from goals.kernel.refusals import StateConflict
from goals.live import wakes
from goals.mail import addresses, conversations, erased, origins, outcomes, servers, threads
from goals.mail.models import BlockedMail, Counter, Mail
from goals.mail.origins import Origin
from goals.mail.reading.parse import ReadMail, read_mail
from goals.mail.reading.quotes import Conversation, Folded
from goals.mail.reading.reports import Report
from goals.mail.threads import Place
from goals.models import Case, Message
from goals.store.uploads import uploads_of
from goals.store.writing import Upload
from orchestrations import limits
from orchestrations.models import Orchestration
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE
from orchestrations.spec.documents import Json
from orchestrations.tenancy.actor import Actor

HISTORY_CHARS = 100_000
NAMESAKES_READ = 3
PREVIEW_CHARS = 300


@dataclass(frozen=True)
class Received:
    case_id: str | None  # None for a mail that is blocked, or whose case was erased
    created: bool = False
    duplicate: bool = False
    blocked: bool = False


@dataclass(frozen=True)
class _Bounce:
    reply: MailedReply
    addresses: list[str]
    reason: str


@dataclass(frozen=True)
class _Verdict:
    origin: Origin
    place: Place | None  # in the case that it joins
    answers_our_reply: bool = False
    bounce: _Bounce | None = None
    is_threaded: bool = False  # whether its sender may go on with it


def receive(
    actor: Actor,
    door: Orchestration,
    mail: ReadMail,
    original: bytes,
    *,
    refuse_reused_id: bool = False,
    despite_a_block: bool = False,
) -> Received:
    """Stores a mail that was sent to the orchestration `door`, unless it is stored already or was erased.

    A sender's other mail under the same id is kept, unless the caller can be told of it.
    """
    authorize(actor, c.Receive)
    fingerprint, uploads = mail.fingerprint, uploads_in(mail)
    event_id = mail.message_id if 0 < len(mail.message_id) <= limits.KEY_CHARS else fingerprint
    with transaction.atomic():
        counter, _ = Counter.objects.select_for_update().get_or_create(workspace_id=door.workspace_id)
        verdict = _judge(door, mail)
        case = _case_at(door.workspace_id, verdict.place)
        # An answer to our reply may come through the door of another orchestration too.
        known = Mail.objects.filter(Q(orchestration=door) | Q(case=case) if case else Q(orchestration=door))
        namesakes = known.filter(event_id=event_id)
        theirs = namesakes.filter(sender__in=addresses.spellings(mail.sender.address))
        if case_id := _case_of_copy(known, theirs, fingerprint):
            return Received(case_id, duplicate=True)
        if erased.holds(door.workspace_id, mail, fingerprint):
            return Received(None, duplicate=True)
        if not (despite_a_block or verdict.bounce) and (aside := _set_aside(door, mail, original, verdict.origin)):
            return aside
        if refuse_reused_id and theirs.exists():
            raise StateConflict("This sender has used this `Message-ID` for a mail with other content.")
        place, folded = verdict.place or Place(door.slug, new_key(counter, door), 0), _folded(door, case, mail)
        command = _event(mail, folded, fingerprint if case and namesakes.exists() else event_id, verdict, uploads)
        if not verdict.origin.is_machine:
            command = _addressed(command, verdict, threads.details_at(door.workspace_id, place) if case else None)
        done = engine.execute_on_case_as(actor, door.workspace_id, place.orchestration_id, place.key, command, uploads)
        if not done.repeated:  # else a caller of the API has sent this very event
            Mail.objects.create(
                case_id=done.keys.case_pk or 0,
                seq=done.outcome.number,
                orchestration=door,
                fingerprint=fingerprint,
                sender=mail.sender.address.lower(),
                event_id=event_id,
                has_html=bool(mail.pages),
                has_history=bool(folded.history),
                history=folded.history[:HISTORY_CHARS],
                original=original,
            )
            _follow_up(done, mail, verdict)
    return Received(done.view.case.details.case_id, done.created, done.repeated)


def _set_aside(door: Orchestration, mail: ReadMail, original: bytes, origin: Origin) -> Received | None:
    """Keeps a mail out of every case if its sender is blocked, or the customer whom it names."""
    senders = {addresses.key_of(address) for address in (origin.customer.address, mail.sender.address)}
    blocked = customers.all_of(door.workspace).filter(address__in=senders, blocked_at_ms__isnull=False)
    if (customer := blocked.select_for_update(no_key=True).only("pk").first()) is None:
        return None
    about = {"workspace_id": door.workspace_id, "customer": customer, "passed_dmarc": mail.passed_dmarc}
    said = {"subject": mail.subject, "preview": mail.text[:PREVIEW_CHARS], "original": original}
    _, is_new = BlockedMail.objects.get_or_create(
        fingerprint=mail.fingerprint, orchestration=door, defaults=about | said
    )
    wakes.wake_pages(door.workspace_id)
    return Received(None, duplicate=not is_new, blocked=True)


def _judge(door: Orchestration, mail: ReadMail) -> _Verdict:
    """Decides what a mail is and where it belongs.

    Only an id joins a case: one of our replies', which cannot be guessed, or that of the sender's earlier mail.
    """
    workspace_pk = door.workspace_id
    origin = origins.origin_of(mail, servers.own_addresses(workspace_pk))
    machine = replace(origin, is_machine=True, allows_automatic_reply=False)
    if looped := threads.our_reply(workspace_pk, [mail.message_id]):
        return _Verdict(machine, looped)
    if mail.report and (reported := threads.first_of_our_replies(workspace_pk, mail.report.about)):
        reply, place = reported
        if origins.may_be_a_bounce(mail, origin, outcomes.recipients_of(reply)):
            return _Verdict(machine, place, bounce=_bounce_of(reply, mail.report))
    is_threaded = bool(origin.customer.address) and not (mail.report and origin.is_machine)
    if answered := threads.our_reply(workspace_pk, mail.thread):
        return _Verdict(origin, answered, answers_our_reply=True, is_threaded=is_threaded)
    # Anyone can type an address into a form, and all of a form's mail comes from the same one.
    may_join = origin.can_be_mailed and origin.relayed_by is None
    earlier = threads.earlier_mail(door, origin.customer.address, mail.thread) if may_join else None
    return _Verdict(origin, earlier, is_threaded=is_threaded)


def _bounce_of(reply: MailedReply, report: Report) -> _Bounce | None:
    """Reads a report on a reply. A failure that names none of its recipients counts as the requester's."""
    text = Message.objects.values_list("text", flat=True).get(case=reply.case, seq=reply.seq)
    if (reason := report.failure([text, reply.case.subject])) is None:
        return None
    return _Bounce(reply, report.failed_among(outcomes.recipients_of(reply)) or [reply.address], reason)


def _case_at(workspace_pk: int, place: Place | None) -> Case | None:
    if place is None:
        return None
    cases = Case.objects.filter(orchestration__workspace=workspace_pk, orchestration__slug=place.orchestration_id)
    found: Case | None = cases.filter(key=place.key).first()
    return found


def _case_of_copy(known: QuerySet[Mail], namesakes: QuerySet[Mail], fingerprint: str) -> str | None:
    """Finds the case that has this mail. One that an older reader stored may have another fingerprint."""
    if case_id := known.filter(fingerprint=fingerprint).values_list("case__case_id", flat=True).first():
        return str(case_id)
    stored = namesakes.order_by("pk").values_list("case__case_id", "original")[:NAMESAKES_READ]
    return next(
        (case_id for case_id, original in stored if read_mail(bytes(original)).fingerprint == fingerprint), None
    )


def _folded(door: Orchestration, case: Case | None, mail: ReadMail) -> Folded:
    server = servers.server_of(door.workspace_id)
    desk = [server.from_name, server.from_address, server.from_address.partition("@")[0]] if server else []
    return mail.folded(conversations.of_case(case, desk) if case else Conversation(people=desk))


def new_key(counter: Counter, door: Orchestration) -> str:
    while True:
        counter.last_number += 1
        key = f"mail-{counter.last_number}"
        if not Case.objects.filter(orchestration=door, key=key).exists():
            counter.save()
            return key


def uploads_in(mail: ReadMail) -> list[Upload]:
    """Returns the files that fit the limit on attachments. The others stay in the original."""
    files, room_bytes = [], limits.UPLOAD_BYTES
    for file in mail.files:
        if len(file.content) <= room_bytes:
            files.append((file.name, f"{file.content_type}; charset={file.charset}", file.content))
            room_bytes -= len(file.content)
    return uploads_of(files)


def _event(mail: ReadMail, folded: Folded, event_id: str, verdict: _Verdict, uploads: list[Upload]) -> c.Receive:
    origin = verdict.origin
    return c.Receive(
        event_id=event_id,
        type=AUTOMATIC if origin.is_machine else MESSAGE,
        author=origin.customer.address or None,
        text=folded.new,
        subject=mail.subject or None,
        payload=payload_of(mail, origin, answers_our_reply=verdict.answers_our_reply),
        sent_at_ms=mail.sent_at_ms,
        attachments=tuple(upload.attachment for upload in uploads),
        passed_dmarc=origin.passed_dmarc,
    )


def _addressed(event: c.Receive, verdict: _Verdict, details: Details | None) -> c.Receive:
    """Adds whom a person's mail brings to the case, and whether a workflow may answer it.

    Anyone can forge a sender and put themselves in copy, so only the requester and those who show that they got one of
    our replies are answered automatically.
    """
    origin, sender = verdict.origin, verdict.origin.customer.address
    requester = (details.requester if details else None) or sender
    is_requester = addresses.is_same(sender, requester)
    is_replier = verdict.answers_our_reply and origin.allows_automatic_reply and not is_requester
    is_trusted = is_replier or (details is not None and sender.lower() in details.repliers)
    is_answerable = is_requester or (is_trusted and not (details and details.forbids_automatic_replies))
    others = [*([sender] if origin.can_be_mailed else []), *(person.address for person in origin.copied)]
    return replace(
        event,
        # Even one that cannot be mailed, so that a reply fails in plain sight and does not pass for an answer.
        requester=sender or None,
        cc=tuple(address for address in others if not addresses.is_same(address, requester)),
        replier=sender if is_replier else None,
        for_person=not (origin.allows_automatic_reply and is_answerable),
        forbids_automatic_replies=not origin.allows_automatic_reply if is_requester and sender else None,
    )


def payload_of(mail: ReadMail, origin: Origin, *, answers_our_reply: bool = False) -> Json:
    return {
        "mail": {
            "name": origin.customer.name,
            "subject": mail.subject,
            "to": [person.address for person in mail.to],
            "cc": [person.address for person in mail.cc],
            "copied": [{"address": person.address, "name": person.name} for person in origin.copied],
            "relayed_by": origin.relayed_by,
            "answers_our_reply": answers_our_reply,
            "allows_automatic_reply": origin.allows_automatic_reply,
        }
    }


def _follow_up(done: engine.Committed, mail: ReadMail, verdict: _Verdict) -> None:
    if verdict.is_threaded:
        threads.record_received(
            done.keys,
            done.outcome.number,
            sender=verdict.origin.customer.address,
            wrote_to=[person.address for person in (*mail.to, *mail.cc)],
            message_id=mail.message_id,
            references=reversed(mail.thread),
        )
    if bounce := verdict.bounce:
        for address in bounce.addresses:
            outcomes.record(bounce.reply, address, "bounced", bounce.reason)
