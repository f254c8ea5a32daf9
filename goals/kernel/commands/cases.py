"""Commands that only a case takes."""

from dataclasses import dataclass

from msgspec.structs import replace

from goals.kernel.case_state import Attachment, Details, Pending, Tally
from goals.kernel.commands.base import ForOperators, FromAnyService, IdempotencyKey
from goals.kernel.commands.merges import ROUTE as MERGES
from goals.kernel.values import Usage
from orchestrations.spec import updates
from orchestrations.spec.case_policy import MESSAGE
from orchestrations.spec.documents import Json, digest, without_nulls
from orchestrations.spec.formats import UPDATES_IN_DIGESTS

# Events and updates


@dataclass(frozen=True)
class Receive(FromAnyService):
    addresses_case = vital = True
    event_id: str
    type: str = MESSAGE
    author: str | None = None
    text: str = ""
    subject: str | None = None
    payload: Json = None
    sent_at_ms: int | None = None
    attachments: tuple[Attachment, ...] = ()
    requester: str | None = None  # the first one that a case is given is the one that it keeps
    cc: tuple[str, ...] = ()  # added to those that the case has
    replier: str | None = None  # its sender, who has shown that they got one of our replies
    for_person: bool = False  # no workflow may answer it
    passed_dmarc: bool = False
    forbids_automatic_replies: bool | None = None  # from now on; only the requester's own mail says
    name: str | None = None  # the customer's
    origin: tuple[str, int] | None = None  # the duplicate that it is carried from, and its `seq` there
    withheld: bool = False

    def idempotency_key(self) -> IdempotencyKey:
        """Keys the event by its id and content.

        A sender's clock is no part of what was said, so a redelivery may carry another `sent_at_ms`.
        """
        files = [replace(file, charset="") for file in self.attachments]  # format 1 kept none
        if self.origin:
            return IdempotencyKey(MERGES, self.event_id, "")
        said = [self.type, self.author, self.text, self.subject, self.payload, files]
        return IdempotencyKey("events", self.event_id, digest(said))


@dataclass(frozen=True)
class OpenCase(FromAnyService):
    """Starts a generation: the first, or the next with what it inherits."""

    addresses_case = vital = True
    details: Details
    event: Receive | None = None
    version: int | None = None  # the latest, where there is none
    metadata: Json = None
    fields: Json = None
    summary: Json = None
    tally: Tally = Tally()  # noqa: RUF009 - frozen
    pending: Pending | None = None
    update: "Update | None" = None  # in place of an event, where a person opens or reopens the case

    @property
    def cause(self) -> "Receive | Update | None":
        return self.event or self.update

    def idempotency_key(self) -> IdempotencyKey | None:
        return self.cause.idempotency_key() if self.cause else None


@dataclass(frozen=True)
class Update(ForOperators):
    addresses_case = vital = True
    key: str
    change: updates.Update
    attachments: tuple[Attachment, ...] = ()
    then: tuple[updates.Update, ...] = ()  # the engine makes each of these next, and keeps all or nothing

    def idempotency_key(self) -> IdempotencyKey:
        name, usual = UPDATES_IN_DIGESTS.get(self.change.name, (self.change.name, {}))
        given = {field: value for field, value in self.change if field in self.change.model_fields_set}
        given |= {"key": self.key, "attachments": self.attachments or None}
        given["then"] = [[one.name, one.model_dump(exclude_none=True)] for one in self.then] or None
        return IdempotencyKey("updates", self.key, digest([name, usual | without_nulls(given)]))


@dataclass(frozen=True)
class Redact(ForOperators):
    """Logs a redaction. `goals.retention.redaction` carries it out, in the same transaction."""

    addresses_case = vital = True
    seq: int
    is_file: bool = False


# A run that the conversation has moved on from


@dataclass(frozen=True)
class CountDraft(ForOperators):
    """Counts what a model spent on a draft that a person asked for."""

    usage: Usage


@dataclass(frozen=True)
class GoAhead(ForOperators):
    run: int
    reason: str | None = None
    refuses: bool = False  # the calls that are held, so that their models go on without them


@dataclass(frozen=True)
class Drop(ForOperators):
    run: int
    reason: str | None = None


# Mailing replies


@dataclass(frozen=True)
class ClaimReply(ForOperators):
    """Takes the lease on the reply that is due."""


@dataclass(frozen=True)
class AboutReply(ForOperators):
    addresses_case = True
    seq: int


@dataclass(frozen=True)
class ConfirmReply(AboutReply):
    """The mail server has taken it."""


@dataclass(frozen=True)
class DeferReply(AboutReply):
    """Puts off a reply that is not known to have left, and might if it is tried again."""

    error: str
    attempt: int
    may_have_left: bool = False  # the server had all of it, and did not say whether it took it


@dataclass(frozen=True)
class FailReply(AboutReply):
    """A reply could not be delivered, or bounced."""

    error: str
    attempt: int | None = None  # a worker's; a bounce has none


@dataclass(frozen=True)
class ResendReply(AboutReply):
    span: tuple[int, int] | None  # from its `ReplyFailed`
