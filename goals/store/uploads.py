"""Files that come with a message."""

import hashlib
from collections.abc import Iterable

from goals.kernel.case_state import Attachment
from goals.kernel.refusals import InvalidRequest
from goals.store.writing import Upload
from orchestrations import limits
from orchestrations.spec.documents import canonical, storable

CHARSET_CHARS = 40  # the longest name that can be registered


def uploads_of(files: Iterable[tuple[str, str, bytes]]) -> list[Upload]:
    """Makes uploads from names, content types and contents. A type may end in `; charset=…`.

    An id follows from all three, so a redelivery has the same ones.
    """
    uploads = []
    for given_name, given_type, content in files:
        bare_type, _, charset = storable(given_type).partition("; charset=")
        name, content_type = storable(given_name) or "attachment", bare_type or "application/octet-stream"
        digest = hashlib.sha256(canonical([name, content_type]))
        digest.update(content)
        attachment = Attachment(digest.hexdigest()[:32], name, content_type, len(content), charset[:CHARSET_CHARS])
        uploads.append(Upload(attachment, content))
    if sum(len(upload.content) for upload in uploads) > limits.UPLOAD_BYTES:
        raise InvalidRequest(f"The attachments are past the limit of {limits.UPLOAD_BYTES // limits.MIB} MiB in all.")
    return uploads
