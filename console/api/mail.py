"""Takes raw mail from callers with a token, and hands originals back."""

from django.http import HttpResponse
from ninja import Router

from console import downloads
from console.api.http import ApiRequest, Position, answer, error
from console.server.responses import Pieces
from goals.kernel import commands as c
from goals.kernel.permissions import authorize
from goals.kernel.refusals import InvalidRequest
from goals.kernel.scope import case_record
from goals.mail import originals, receiving
from goals.mail.reading.parse import read_mail
from goals.queries import case_queries
from orchestrations import library, limits

router = Router()

_RAW_MAIL = {"required": True, "content": {"message/rfc822": {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/mail", openapi_extra={"requestBody": _RAW_MAIL})
def send_mail(request: ApiRequest, orchestration_id: str) -> HttpResponse:
    """Takes one raw mail of up to 25 MiB. Answers 202 `{case, created, duplicate}`.

    `case` is null for a mail that was erased, or that is `blocked`.
    """
    caller = request.auth
    authorize(caller.actor, c.Receive)
    # An empty body has been made `{}` by now.
    if request.content_type in ("application/json", "multipart/form-data") or request.body.strip() in (b"", b"{}"):
        raise InvalidRequest("Send one raw mail as the body, with `Content-Type: message/rfc822`.")
    if len(request.body) > limits.UPLOAD_BYTES:
        detail = f"The mail is larger than the limit of {limits.UPLOAD_BYTES // limits.MIB} MiB."
        return error(413, "request_too_large", detail)
    door = library.get(caller.workspace, orchestration_id)
    got = receiving.receive(caller.actor, door, read_mail(request.body), request.body, refuse_reused_id=True)
    case = case_record(case_queries.case(caller, got.case_id)) if got.case_id else None
    flag = {"blocked": True} if got.blocked else {}
    return answer({"case": case, "created": got.created, "duplicate": got.duplicate, **flag}, 202)


@router.get("/{case_id}/messages/{seq}/original")
def download_original(request: ApiRequest, case_id: str, seq: Position) -> Pieces:
    """Answers the mail that a message came as, byte for byte."""
    return downloads.download(originals.as_file(originals.get(case_queries.case(request.auth, case_id), seq)))
