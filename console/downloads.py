"""A customer's file leaves only as a download, so that a browser never runs or shows it as one of our pages."""

import re

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from goals.models import Attachment


def download(attachment: Attachment) -> HttpResponse:
    name = re.sub(r"[\x00-\x1f\x7f/\\]", "_", attachment.name)
    headers = {
        "Content-Disposition": content_disposition_header(as_attachment=True, filename=name) or "attachment",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cache-Control": "private, no-store",
    }
    return HttpResponse(bytes(attachment.content), "application/octet-stream", headers=headers)
