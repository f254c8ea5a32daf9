"""What a mail adds to its message on the case page, and the page of its original."""

from collections.abc import Sequence
from itertools import groupby

from csp.constants import NONE, SELF, UNSAFE_INLINE
from csp.decorators import csp
from django.http import HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_POST, require_safe

from console import downloads
from console.accounts.guard import PageRequest, signed_in
from console.pages.responses import done
from console.server.responses import Pieces
from goals import engine
from goals.kernel import commands as c
from goals.kernel.case_state import Attachment, Message
from goals.mail import addresses, originals
from goals.mail.models import Mail
from goals.mail.reading.charsets import decoded
from goals.mail.reading.parse import read_mail
from goals.queries import case_queries, conversation
from goals.queries.goal_queries import GoalView
from orchestrations.spec.case_policy import AUTOMATIC, MESSAGE, NOTE, REPLY
from orchestrations.spec.updates import FromPerson
from orchestrations.tenancy.actor import Role

PICTURES_SHOWN = 8
SOURCE_BYTES = 200_000

_PICTURE_TYPES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp")
# A mail's own styles apply only inside its frame, where nothing runs and nothing is fetched.
_FRAME_POLICY = {
    "default-src": [NONE],
    "img-src": ["data:"],
    "style-src": [UNSAFE_INLINE],
    "form-action": [NONE],
    "base-uri": [NONE],
    "frame-ancestors": [SELF],
    "sandbox": ["allow-popups", "allow-popups-to-escape-sandbox"],
}


def footers(view: GoalView, messages: Sequence[Message]) -> dict[int, SafeString]:
    """Renders what is known of each sender, and for a mail its pictures, its history and the way to its original."""
    by_seq = {message.seq: message for message in messages}
    mails = {mail.seq: mail for mail in originals.all_of(view).filter(seq__in=by_seq)}
    imported_seq = conversation.last_imported_seq(view)
    # Where no reply is mailed, nobody asks whose address this is.
    others = [one for one in messages if one.type == MESSAGE and view.case.details.requester and one.seq > imported_seq]
    others += [one for one in messages if one.type in (REPLY, NOTE) and _pictures(one)]
    return {
        seq: render_to_string("mail/footer.html", _about(view, by_seq[seq], mails.get(seq), seq <= imported_seq))
        for seq in {*mails, *(message.seq for message in others)}
    }


def _pictures(message: Message) -> list[Attachment]:
    return [file for file in message.attachments if file.content_type in _PICTURE_TYPES]


def _about(view: GoalView, message: Message, mail: Mail | None, is_imported: bool) -> dict[str, object]:
    pictures = _pictures(message) if mail or message.type in (REPLY, NOTE) else []
    may_act = view.actor.at_least(Role.OPERATOR) and view.state.cursor == view.stored.state.cursor
    is_latest = message.seq > view.case.tally.last_message_seq and not view.case.superseded
    is_reachable = bool(message.author) and not addresses.is_daemon(message.author or "")
    return {
        "case_id": view.case.details.case_id,
        "message": message,
        "mail": mail,
        "is_imported": is_imported,
        "headers": message.payload.get("mail") if mail and isinstance(message.payload, dict) else None,
        "pictures": pictures[:PICTURES_SHOWN],
        "may_be_a_person": message.type == AUTOMATIC and may_act and is_latest and is_reachable,
    }


@require_POST
@signed_in(Role.OPERATOR)
def from_person(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    view, _ = _stored(request, case_id, seq)
    command = c.Update(f"from-person-{seq}", FromPerson(seq=seq))
    engine.execute_on_case(request.caller, view.state.orchestration_id, view.case.details.key, command)
    return done(FromPerson.done)


def _stored(request: PageRequest, case_id: str, seq: int) -> tuple[GoalView, Mail]:
    view = case_queries.case(request.caller, case_id)
    return view, originals.get(view, seq)


@signed_in()
@require_safe
def original(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    view, stored = _stored(request, case_id, seq)
    source = bytes(stored.original)
    mail = read_mail(source)
    forms = ({"html": "Formatted"} if mail.pages else {}) | {"text": "Text", "source": "Source"}
    shown = request.GET["as"] if request.GET.get("as") in forms else next(iter(forms))
    context = {
        "case": view.case.details,
        "seq": seq,
        "mail": mail,
        "people": {"From": [mail.sender], "To": mail.to, "Cc": mail.cc, "Reply to": mail.reply_to},
        "shown": shown,
        "tabs": [(name, label, name == shown) for name, label in forms.items()],
        "source": decoded(source[:SOURCE_BYTES], None),
        "source_is_cut": len(source) > SOURCE_BYTES,
    }
    return render(request, "mail/original.html", context)


@signed_in()
@require_safe
def history(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    lines = _stored(request, case_id, seq)[1].history.split("\n")
    passages = [
        (is_marked, "\n".join(line.removeprefix(">").removeprefix(" ") if is_marked else line for line in run).strip())
        for is_marked, run in groupby(lines, key=lambda line: line.startswith(">"))
    ]
    return render(request, "mail/history.html", {"passages": [passage for passage in passages if passage[1]]})


@csp(_FRAME_POLICY)  # type: ignore[arg-type]  # its stub knows no view with arguments
@xframe_options_sameorigin
@signed_in()
@require_safe
def html(request: PageRequest, case_id: str, seq: int) -> HttpResponse:
    mail = read_mail(bytes(_stored(request, case_id, seq)[1].original))
    return render(request, "mail/frame.html", {"sanitised": originals.safe_html(mail)})


@signed_in()
@require_safe
def download(request: PageRequest, case_id: str, seq: int) -> Pieces:
    return downloads.download(originals.as_file(_stored(request, case_id, seq)[1]))


@signed_in()
@require_safe
def picture(request: PageRequest, case_id: str, attachment_id: str) -> HttpResponse | Pieces:
    """Serves an attachment for showing, but only if its bytes are those of a plain picture."""
    file = case_queries.attachment(request.caller, case_id, attachment_id)
    if (kind := originals.picture_type(file.read(0, originals.SIGNATURE_BYTES))) is None:
        return HttpResponse(status=204)
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'", "Cache-Control": "private, no-cache"}
    return Pieces(file.size_bytes, file.read, kind, headers)
