"""Which failures pass by themselves, so that the caller is told to come again."""

import errno
import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error

CODE = "unavailable"
DETAIL = "The database is away, or a disk is full. Send this again shortly."


def is_outage(error: BaseException | None) -> bool:
    """A large body is written to a temporary file before it reaches the database."""
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return is_full or isinstance(error, OperationalError | InterfaceError)


def failed_page(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the exception, from a view or from middleware."""
    if is_outage(sys.exception()):
        return HttpResponse(render_to_string("503.html"), status=503, headers={"Retry-After": "1"})
    return server_error(request)
