"""Raw mails, written briefly."""

import base64
import uuid

from tests.support.driving import ok

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def part(body, content_type="text/plain; charset=utf-8", **headers):
    """`in_reply_to="…"` is the header In-Reply-To, and None leaves one out. Text is written as UTF-8."""
    named = {"content_type": content_type, **headers}
    lines = [f"{name.replace('_', '-').title()}: {value}\r\n" for name, value in named.items() if value is not None]
    content = body.replace("\n", "\r\n").encode() if isinstance(body, str) else body
    return "".join(lines).encode(errors="surrogateescape") + b"\r\n" + content


def mail(body="Help", content_type="text/plain; charset=utf-8", sender="Anna Berg <anna@example.com>", **headers):
    usual = {"from": sender, "to": "help@acme.example", "subject": "My order"}
    return part(body, content_type, **usual | {"message_id": f"<{uuid.uuid4().hex}@example.com>"} | headers)


def multipart(subtype, *parts):
    """A body and its content type, for `mail(*…)` or `part(*…)`."""
    boundary = uuid.uuid4().hex
    body = b"".join(f"--{boundary}\r\n".encode() + each + b"\r\n" for each in parts) + f"--{boundary}--\r\n".encode()
    return body, f'multipart/{subtype}; boundary="{boundary}"'


def attached(content, content_type, disposition="attachment", **headers):
    encoded = base64.encodebytes(content)
    return part(encoded, content_type, content_transfer_encoding="base64", content_disposition=disposition, **headers)


def answer_to(reply, text, **headers):
    """What Gmail sends when the customer answers a reply that the `smtp` fixture has received."""
    ours, quoted = reply.message, "\n".join(f"> {line}" for line in reply.text.split("\n"))
    body = f"{text}\n\nOn Mon, 4 Jan 2027 at 10:02, Acme <help@acme.example> wrote:\n{quoted}\n"
    thread = {"in_reply_to": ours["Message-ID"].strip(), "references": f"{ours['References']} {ours['Message-ID']}"}
    return mail(body, **{"subject": ours["Subject"], **thread, **headers})


def delivery_report(returned, action="failed"):
    """As RFC 3464 has it."""
    status = (
        "Reporting-MTA: dns; mx.example.com\n\nFinal-Recipient: rfc822; anna@example.com\n"
        f"Action: {action}\nStatus: 5.1.1\nDiagnostic-Code: smtp; 550 5.1.1 No such\n user here\n"
    )
    parts = part("This is the mail system."), part(status, "message/delivery-status"), part(returned, "message/rfc822")
    body, content_type = multipart("report", *parts)
    return mail(body, f"{content_type}; report-type=delivery-status", "MAILER-DAEMON@mx.example.com", subject="Report")


class Door:
    """`POST /api/cases/mail` for one orchestration."""

    def __init__(self, api, orchestration_id):
        self.api, self.id = api, orchestration_id

    def post(self, raw, content_type="message/rfc822"):
        address = {"orchestration_id": self.id}
        return self.api.client.post("/cases/mail", params=address, content=raw, headers={"Content-Type": content_type})

    def send(self, raw):
        """The case that it opened or joined."""
        return self.api.case(self.id, ok(self.post(raw))["case"]["key"])

    def cases(self):
        listed = self.api.get("/cases", orchestration_id=self.id)["cases"]
        return [self.api.case(self.id, case["key"]) for case in reversed(listed)]

    def texts(self):
        return [[said["text"] for said in case.messages() if said["type"] == "message"] for case in self.cases()]
