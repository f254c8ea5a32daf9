"""What a new wait starts as."""

from orchestrations.editing.names import Document
from orchestrations.errors import InvalidDefinition
from orchestrations.spec.durations import HOUR_MS


def new_timeout() -> Document:
    return {"expires_after_ms": 72 * HOUR_MS, "on_timeout": "cancel"}


def new_wait(kind: str) -> Document:
    fields: dict[str, Document] = {
        "inbox": {},
        "timer": {"delay_ms": HOUR_MS},
        "approval": {"decisions": ["approve", "deny"]},
        "external_condition": {"condition_key": {"source": "literal"}, "timeout": new_timeout()},
        "webhook": {
            "correlation": {"field": "provider_event_id", "value": {"source": "literal"}},
            "timeout": new_timeout(),
        },
    }
    if kind not in fields:
        raise InvalidDefinition(f"There is no kind of wait called `{kind}`.")
    return {"kind": kind, **fields[kind]}
