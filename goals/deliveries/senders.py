"""Makes one attempt at one delivery, for each kind of destination."""

from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec
from standardwebhooks import Webhook

from goals import egress
from goals.deliveries import notices
from goals.deliveries.failures import Deferred, Rejected, Unconfirmed, failure_of, outside
from goals.deliveries.models import Delivery, Destination, Kind, MailServer
from goals.deliveries.notices import Notice
from goals.mail import servers
from orchestrations.clock import now_ms
from orchestrations.tenancy import vault

TIMEOUT_MS = 15_000
ANSWER_BYTES = 4_096


def send(destination: Destination, delivery: Delivery, server: MailServer | None) -> None:
    """Returns once it has been taken, or raises `Undelivered`. Only a mail needs the server."""
    if destination.kind == Kind.SUBSCRIPTION:
        _to_subscriber(destination, delivery)
        return
    notice = msgspec.json.decode(delivery.body, type=Notice)
    if destination.kind == Kind.CHAT:
        with outside():
            _post(vault.unseal(destination.secret), msgspec.json.encode(notices.for_chat(notice)), {})
    elif server:
        try:
            servers.send(server, notices.for_mail(notice, delivery.address, server), TIMEOUT_MS)
        except Unconfirmed as failure:  # each further try might be one more copy
            raise Rejected(f"It may have arrived, but that was never confirmed. {failure}") from None
    else:
        raise Rejected(servers.NO_SERVER)


def _to_subscriber(subscription: Destination, delivery: Delivery) -> None:
    """Posts a signed event. Any failure is tried again, since a 404 or a 401 is as often a bad deploy as a verdict."""
    now = datetime.fromtimestamp(now_ms() / 1000, UTC)
    try:
        with outside():
            headers = {
                "webhook-id": delivery.event_id,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": Webhook(vault.unseal(subscription.secret)).sign(
                    delivery.event_id, now, delivery.body
                ),
            }
            _post(subscription.url, delivery.body.encode(), headers)
    except Rejected as error:
        raise Deferred(str(error)) from None


def _post(url: str, body: bytes, more_headers: Mapping[str, str]) -> None:
    headers = {"Content-Type": "application/json", **more_headers}
    try:
        answer = egress.send("POST", url, headers=headers, body=body, timeout_ms=TIMEOUT_MS, max_bytes=ANSWER_BYTES)
    except egress.TooLarge:
        return  # it said yes, at length
    if not answer.ok:
        redirect = " Redirects are not followed." if 300 <= answer.status < 400 else ""
        raise failure_of(answer, f"It answered with status {answer.status}.{redirect}")
