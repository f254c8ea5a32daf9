"""Turns a conversation from a mail archive into an imported case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.db import transaction

from goals.desk import importing
from goals.desk.importing import Original, Said, Stored
from goals.kernel import commands as c
from goals.kernel.case_state import Details, Message
from goals.kernel.commands.history import UNANSWERED
from goals.mail import addresses, conversations, erased, origins, receiving, threads
from goals.mail.models import Counter, Mail
from goals.mail.origins import Origin
from goals.mail.reading.headers import Person
from goals.mail.reading.machines import Sign
from goals.mail.reading.matching import Known
from goals.mail.reading.parse import ReadMail
from goals.mail.reading.quotes import Conversation
from goals.models import Case
from orchestrations.models import Orchestration
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE, NOTE, REPLY


@dataclass(frozen=True)
class Desk:
    """Our side of an archive."""

    addresses: tuple[str, ...]
    domains: frozenset[str]

    @staticmethod
    def of(names: Iterable[str]) -> "Desk":
        """Reads addresses, and domains with or without their `@`."""
        given = {name.strip().lower().removeprefix("@") for name in names}
        return Desk(tuple(one for one in given if "@" in one), frozenset(one for one in given if "@" not in one))

    def has(self, address: str) -> bool:
        return address.lower().rpartition("@")[2] in self.domains or addresses.is_among(address, self.addresses)

    def outsiders_in(self, mail: ReadMail) -> list[Person]:
        return [one for one in (*mail.to, *mail.cc) if one.address and not self.has(one.address)]

    def origin_of(self, mail: ReadMail) -> Origin:
        named = (one.address for one in (mail.sender, *mail.to, *mail.cc, *mail.reply_to))
        return origins.origin_of(mail, [*self.addresses, *filter(self.has, named)])

    def wrote(self, mail: ReadMail) -> bool:
        """Says whether a mail is ours. A form borrows our address too, but writes to us and names its customer."""
        if not self.has(mail.sender.address):
            return False
        return bool(self.outsiders_in(mail)) or self.origin_of(mail).relayed_by is None


@dataclass(frozen=True)
class Filed:
    mail: ReadMail
    original: bytes
    at_ms: int
    type: str  # of its message, unless a machine wrote it


@transaction.atomic
def store(door: Orchestration, desk: Desk, mails: Sequence[Filed]) -> Stored:
    """Stores those mails that are not here yet, in the case that has the others or else in a new one."""
    counter, _ = Counter.objects.select_for_update().get_or_create(workspace_id=door.workspace_id)
    by_fingerprint = {one.mail.fingerprint: one for one in mails}
    if any(erased.holds(door.workspace_id, one.mail, key) for key, one in by_fingerprint.items()):
        return Stored(was_erased=True)
    here = {key: _case_with(door, one.mail, key) for key, one in by_fingerprint.items()}
    fresh = {key: one for key, one in by_fingerprint.items() if here[key] is None}
    if not fresh:
        return Stored()
    customer, copied = _people(desk, mails)
    case = next(filter(None, here.values()), None) or _case_of_thread(door, customer.address, mails)
    said = _said(desk, fresh, conversations.of_case(case, []) if case else Conversation())
    last_ms = max(one.at_ms for one in mails)
    details = Details(
        case_id="",
        key=case.key if case else receiving.new_key(counter, door),
        created_at_ms=mails[0].at_ms,
        subject=None if case and case.subject else next(filter(None, (one.mail.subject for one in mails)), None),
        requester=customer.address or None,
        cc=copied,
        tags=(UNANSWERED,) if ends_unanswered(said) else (),
    )
    as_of_ms = last_ms if customer.address else 0  # notes alone say nothing of how the case stands
    command = c.Import("an mbox", details, {}, (), last_ms, as_of_ms, customer.name)
    return importing.store(case.orchestration if case else door, command, said, joins=case is not None)


def ends_unanswered(said: Sequence[Said]) -> bool:
    spoken = [one.message for one in said if one.message.type in (MESSAGE, REPLY) and not one.message.automatic]
    return bool(spoken) and spoken[-1].type == MESSAGE


def _case_with(door: Orchestration, mail: ReadMail, fingerprint: str) -> Case | None:
    """Finds the case that has received this mail, or sent it."""
    cases = Case.objects.filter(workspace=door.workspace_id)
    if stored := Mail.objects.filter(fingerprint=fingerprint, orchestration=door).values_list("case").first():
        return cases.filter(pk=stored[0]).first()
    sent = threads.our_reply(door.workspace_id, [mail.message_id]) if mail.has_own_header else None
    return cases.filter(orchestration__slug=sent.orchestration_id, key=sent.key).first() if sent else None


def _case_of_thread(door: Orchestration, customer: str, mails: Sequence[Filed]) -> Case | None:
    named = [message_id for one in mails for message_id in one.mail.thread]
    if all(one.type == NOTE for one in mails):  # which no customer sees, so they may join anyone's case
        place = threads.any_mail(door, named)
    else:
        place = threads.earlier_mail(door, customer, dict.fromkeys(named)) if customer else None
    return Case.objects.filter(orchestration=door, key=place.key).first() if place else None


def _people(desk: Desk, mails: Sequence[Filed]) -> tuple[Person, tuple[str, ...]]:
    """Finds the customer, who is the first outsider to write or be written to, and whom they last had in copy."""
    customer, copied = Person(), tuple[str, ...]()
    for one in mails:
        origin = desk.origin_of(one.mail)
        if one.type == REPLY and not customer.address:
            customer = next(iter(desk.outsiders_in(one.mail)), customer)
        is_theirs = not customer.address or addresses.is_same(customer.address, origin.customer.address)
        if one.type == MESSAGE and is_theirs and not origin.is_machine:
            customer = origin.customer if origin.customer.name or not customer.address else customer
            copied = tuple(person.address for person in origin.copied)
    return customer, copied


def _said(desk: Desk, mails: dict[str, Filed], before: Conversation) -> list[Said]:
    found = []
    for fingerprint, filed in mails.items():
        mail, origin, is_theirs = filed.mail, desk.origin_of(filed.mail), filed.type == MESSAGE
        folded, uploads = mail.folded(before), receiving.uploads_in(mail)
        author = (origin.customer if is_theirs else mail.sender).address
        message = Message(
            seq=0,
            type=AUTOMATIC if is_theirs and origin.is_machine else filed.type,
            created_at_ms=filed.at_ms,
            author=author or mail.sender.name,
            text=folded.new,
            payload=receiving.payload_of(mail, origin) if is_theirs else None,
            attachments=tuple(upload.attachment for upload in uploads),
            sent_at_ms=mail.sent_at_ms,
            automatic=filed.type == REPLY and mail.sign is not Sign.NONE,
        )
        found.append(
            Said((fingerprint,), message, uploads, mail.message_id, Original(mail, filed.original, folded.history))
        )
        newest = [Known(folded.new[: conversations.TEXT_CHARS], is_ours=filed.type == REPLY)]
        newest += [Known(folded.history[: conversations.TEXT_CHARS])] if folded.history else []
        before = replace(
            before,
            texts=[*newest, *before.texts][: conversations.MESSAGES_COMPARED],
            people=list(dict.fromkeys([*before.people, author, mail.sender.name])),
            subjects=before.subjects or [mail.subject],
        )
    return found
