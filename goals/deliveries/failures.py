"""Says why something did not leave, and why a change of settings is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from goals import egress
from goals.workers.pool import release_connection
from orchestrations.errors import Forbidden, Invalid, NotFound
from orchestrations.spec.documents import storable
from orchestrations.tenancy import vault
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role

ERROR_CHARS = 400


class Undelivered(Exception):
    """Something did not leave. The text is a sentence for an operator."""

    def __init__(self, error: str) -> None:
        super().__init__(" ".join(storable(error).split())[:ERROR_CHARS].rstrip(".") + ".")


class Rejected(Undelivered):
    """Another try would end the same way."""


class Deferred(Undelivered):
    """This one did not get through, and may later."""


class Down(Deferred):
    """Nothing would get through just now."""

    def __init__(self, error: str, retry_after_ms: int = 0) -> None:
        super().__init__(error)
        self.retry_after_ms = retry_after_ms


class Unconfirmed(Down):
    """A mail server or provider had all of a mail, and did not say whether it took it."""


class PartlyRefused(Undelivered):
    """A mail was taken for all of its recipients but these. Where that is all of them, nothing left."""

    def __init__(self, refused: dict[str, Undelivered]) -> None:
        super().__init__(" ".join(map(str, refused.values())))
        self.refused = refused


def refusal_of(refused: dict[str, Undelivered], recipients: list[str]) -> Undelivered:
    return PartlyRefused(refused) if len(recipients) > 1 else next(iter(refused.values()))


@contextmanager
def outside() -> Iterator[None]:
    """Wraps slow work on the network: hands the database connection back, and gives failures their kind."""
    release_connection()
    try:
        yield
    except (egress.Refused, vault.Unreadable) as error:
        raise Rejected(str(error)) from None
    except egress.Failure as error:
        raise Down(str(error)) from None


def failure_of(response: egress.Response, error: str) -> Undelivered:
    if response.status in (429, 502, 503, 504):
        return Down(error, response.retry_after_ms)
    return Deferred(error) if response.is_retryable else Rejected(error)


class InvalidSetting(Invalid):
    code = "invalid_delivery_setting"

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}`: {problem}")
        self.field, self.problem = field, problem


class DeliveryForbidden(Forbidden):
    code = "delivery_forbidden"


class DeliveryNotFound(NotFound):
    code = "delivery_not_found"


def require_admin(caller: Caller) -> None:
    caller.actor.require(Role.ADMIN, DeliveryForbidden)


def require_reachable(field: str, url: str) -> None:
    try:
        egress.check(url)
    except egress.Refused as error:
        raise InvalidSetting(field, str(error)) from None
