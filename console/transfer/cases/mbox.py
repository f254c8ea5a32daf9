"""Makes cases of an mbox's threads, whatever the order of its mails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from console.transfer.cases import mbox_format
from console.transfer.cases.mbox_format import Entry
from console.transfer.cases.run import Run
from console.transfer.cases.sources import Source
from console.transfer.outcome import CannotTransfer, SetAside
from goals.kernel.commands.history import UNANSWERED
from goals.mail import addresses, archived, servers
from goals.mail.archived import Desk, Filed
from goals.mail.reading import headers, mime, parse
from goals.mail.reading.parse import ReadMail
from orchestrations import limits
from orchestrations.clock import now_ms
from orchestrations.errors import Refusal
from orchestrations.spec.case_policy import MESSAGE, NOTE, REPLY
from orchestrations.spec.documents import storable
from orchestrations.spec.durations import DAY_MS

_LEFT_OUT = {"spam", "trash", "bin", "draft", "drafts", "chat"}  # of Gmail's labels
_SHOWN_BYTES = 2_000
_SCHEMA = """
    CREATE TABLE mails (thread, place, at_ms, head, original);
    CREATE INDEX mails_of_a_thread ON mails (thread);
    CREATE TABLE ids (id PRIMARY KEY, thread);
    CREATE INDEX ids_of_a_thread ON ids (thread);
    CREATE TABLE people (address PRIMARY KEY, mails, sent);
"""


@dataclass
class _Conversation:
    is_begun_by_us: bool
    people: set[str] = field(default_factory=set)  # outside the desk
    mails: list[tuple[int, str]] = field(default_factory=list)  # each one's row, and the type of its message


class Mails:
    def __init__(self, run: Run, ours: Sequence[str]) -> None:
        self.run, self.scratch, self.total = run, run.scratch, 0
        self.ours = {*ours, *servers.own_addresses(run.door.workspace_id)}
        self.scratch.executescript(_SCHEMA)

    def index(self, source: Source) -> None:
        for entry in mbox_format.entries(source):
            place = f"{source.name}, line {entry.line:,}"
            try:
                self._index(place, entry)
            except (Refusal, mime.Unreadable) as why:
                self.run.shelf(SetAside(place, str(why), _shown(entry.content)))
            self.run.progress(f"Read {self.total:,} mails")

    def _index(self, place: str, entry: Entry) -> None:
        if entry.size_bytes > mbox_format.MAIL_BYTES:
            raise CannotTransfer(f"This mail is past the limit of {mbox_format.MAIL_BYTES // limits.MIB} MiB.")
        original = entry.original
        head = mime.split(original)[0]
        root, mail = mime.headers_only(head), parse.unread(head, "")
        labels = {label.strip().lower() for label in headers.line(root.raw("x-gmail-labels")).split(",")}
        if labels & _LEFT_OUT:
            self.run.remarks["Mails left out, since Gmail had them as spam, trash, drafts or chats: {}."] += 1
            return
        if not (mail.sender.address or mail.sender.name):
            raise CannotTransfer("This mail has no `From` header.")
        dates = (mail.sent_at_ms, entry.filed_at_ms)
        if (at_ms := next((one for one in dates if one and one < now_ms() + DAY_MS), None)) is None:
            raise CannotTransfer("This mail has no date that can be read and is not in the future.")
        if "sent" in labels and mail.sender.address:
            self.ours.add(mail.sender.address.lower())
        self.total += 1
        thread = self._join(filter(None, [mail.message_id, *mail.thread, root.raw("x-gm-thrid").strip()]))
        self.scratch.execute("INSERT INTO mails VALUES (?, ?, ?, ?, ?)", [thread, place, at_ms, head, original])
        counting = "INSERT INTO people VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET mails = mails + 1, sent = sent + ?2"
        people = {person.address.lower() for person in (mail.sender, *mail.to, *mail.cc) if person.address}
        self.scratch.executemany(counting, [(one, one == mail.sender.address.lower()) for one in people])

    def _join(self, given: Iterator[str]) -> int:
        """Makes one thread of all those that have any of these ids."""
        ids, run = [storable(one) for one in given], self.scratch.execute
        found = {thread for one in ids for (thread,) in run("SELECT thread FROM ids WHERE id = ?", [one])}
        thread: int = min(found, default=self.total)
        for other in found - {thread}:
            run("UPDATE ids SET thread = ? WHERE thread = ?", [thread, other])
            run("UPDATE mails SET thread = ? WHERE thread = ?", [thread, other])
        self.scratch.executemany("INSERT OR IGNORE INTO ids VALUES (?, ?)", [(one, thread) for one in ids])
        return thread

    def store(self) -> None:
        if not self.total:
            return
        desk, done, remarks = Desk.of(self.ours), 0, self.run.remarks
        self._require_our_side(desk)
        oldest_first = "SELECT thread FROM mails GROUP BY thread ORDER BY min(at_ms), thread"
        for (thread,) in self.scratch.execute(oldest_first):
            for conversation in _conversations(self._envelopes(thread), desk):
                filed, places = zip(*(self._filed(*mail) for mail in conversation.mails), strict=True)
                try:
                    stored = archived.store(self.run.door, desk, filed)
                except Refusal as refusal:
                    for one, place in zip(filed, places, strict=True):
                        self.run.shelf(SetAside(place, str(refusal), _shown(one.original)))
                    continue
                self.run.count(stored)
                if stored.added and not stored.as_notes and archived.ends_unanswered(stored.added):
                    remarks[f"Threads that end with the customer's mail, tagged `{UNANSWERED}`: {{}}."] += 1
                done += len(filed)
                self.run.progress(f"Imported {done:,} of {self.total:,} mails")

    def _require_our_side(self, desk: Desk) -> None:
        """Refuses to take the desk's replies for a customer's messages, since that cannot be put right afterwards."""
        people = self.scratch.execute("SELECT address, mails, sent FROM people ORDER BY mails DESC, sent DESC")
        commonest = people.fetchone()
        if commonest and not (desk.has(commonest[0]) or any(desk.has(address) for address, *_ in people)):
            raise CannotTransfer(
                "No mail here is from or to an address that is known as the desk's, so replies cannot be told from "
                f"customers' mail. Name the desk with --ours. The commonest address is {commonest[0]}. "
                "Nothing was imported."
            )

    def _envelopes(self, thread: int) -> list[tuple[int, ReadMail]]:
        """Reads a thread's headers, oldest first. An answer follows what it names, whatever its sender's clock said."""
        rows = self.scratch.execute("SELECT rowid, at_ms, head FROM mails WHERE thread = ?", [thread])
        mails = [(row, at_ms, parse.unread(head, "")) for row, at_ms, head in rows]
        dates = {mail.message_id: at_ms for _, at_ms, mail in mails}
        mails.sort(
            key=lambda it: (max([it[1], *(dates.get(one, 0) for one in it[2].thread)]), len(it[2].thread), it[1])
        )
        return [(row, mail) for row, _, mail in mails]

    def _filed(self, row: int, kind: str) -> tuple[Filed, str]:
        query = "SELECT place, at_ms, original FROM mails WHERE rowid = ?"
        place, at_ms, original = self.scratch.execute(query, [row]).fetchone()
        return Filed(parse.read_mail(original), original, at_ms, kind), place


def _conversations(mails: list[tuple[int, ReadMail]], desk: Desk) -> list[_Conversation]:
    """Parts a thread by customer, since many can answer one announcement, and none may see another's words.

    As with live mail, someone new joins a customer's case only by answering one of our mails in it. Our mail to none of
    its people, such as a forward to a colleague, is a note.
    """
    found: list[_Conversation] = []
    by_person: dict[str, _Conversation] = {}
    by_id: dict[str, tuple[_Conversation, bool]] = {}  # with whether the mail is ours
    for row, mail in mails:
        is_ours, origin = desk.wrote(mail), desk.origin_of(mail)
        others = desk.outsiders_in(mail) if is_ours else [origin.customer, *origin.copied]
        people = [addresses.canonical(one.address).lower() or one.name for one in others]
        named = [by_id[one] for one in mail.thread if one in by_id]
        nearest = named[0][0] if named else None
        if is_ours:
            theirs = nearest if nearest and not nearest.people.isdisjoint(people) else None
            theirs = theirs or next((by_person[one] for one in people if one in by_person), None)
            conversation = theirs or nearest
            kind = REPLY if theirs or (people and conversation is None) else NOTE
        else:
            answered = next((it for it, ours in named if ours and (origin.is_machine or not it.is_begun_by_us)), None)
            theirs = nearest if nearest and people[0] in nearest.people else by_person.get(people[0])
            conversation, kind = theirs or answered, MESSAGE
        if conversation is None:
            found.append(conversation := _Conversation(is_begun_by_us=is_ours))
        conversation.mails.append((row, kind))
        by_id[mail.message_id] = conversation, is_ours
        if kind != NOTE:
            joining = people[:1] if is_ours and len(conversation.mails) == 1 else people
            conversation.people.update(joining)
            by_person |= dict.fromkeys(joining, conversation)
    return found


def _shown(original: bytes | bytearray) -> str:
    return storable(original[:_SHOWN_BYTES].decode(errors="replace"))
