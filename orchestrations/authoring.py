"""What every change to a definition has in common."""

import json

from orchestrations.clock import now_ms
from orchestrations.errors import AuthoringForbidden, DraftConflict
from orchestrations.spec.documents import Json
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role


def require_author(caller: Caller) -> None:
    if not caller.actor.at_least(Role.ADMIN):
        raise AuthoringForbidden("Only an admin can change or publish a definition.")


def require_unchanged(updated_at_ms: int, expected_ms: int | None) -> None:
    if expected_ms is not None and expected_ms != updated_at_ms:
        raise DraftConflict(f"It has changed since you read it: `updated_at_ms` is now {updated_at_ms}.")


def next_stamp_ms(previous_ms: int) -> int:
    """Rises with every change, even two in one millisecond, so that it can serve as a concurrency token."""
    return max(now_ms(), previous_ms + 1)


def as_document(value: Json) -> str:
    """Keeps the order of keys, which is the order of a schema's fields in a form."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
