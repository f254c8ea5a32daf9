"""Opens a case in which staff write first."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from goals import engine
from goals.kernel import commands as c
from goals.kernel import replies
from goals.kernel.case_state import Details
from goals.kernel.permissions import authorize
from goals.kernel.refusals import StateConflict
from goals.queries import case_queries
from goals.queries.goal_queries import GoalView
from goals.store import workspace_keys
from goals.store.writing import Upload
from orchestrations.clock import now_ms
from orchestrations.spec import updates
from orchestrations.tenancy.access import Caller


@dataclass(frozen=True)
class FirstReply:
    requester: str
    subject: str
    text: str
    cc: tuple[str, ...] = ()
    key: str | None = None  # one is made up, where there is none
    markdown: bool = False
    signature: str | None = None


def open_case(
    caller: Caller, orchestration_id: str, idempotency_key: str, first: FirstReply, uploads: Sequence[Upload] = ()
) -> tuple[GoalView, bool]:
    """Returns the case, and whether this call made it."""
    authorize(caller.actor, c.Update)
    case_id, files = engine.new_case_id(), tuple(upload.attachment for upload in uploads)

    def act() -> str:
        key, cc = first.key or f"out-{secrets.token_hex(4)}", replies.in_copy(first.requester, first.cc)
        details = Details(case_id, key, now_ms(), subject=first.subject, requester=first.requester, cc=cc)
        reply = updates.Reply(text=first.text, markdown=first.markdown or None, signature=first.signature)
        engine.open_case(caller, orchestration_id, details, c.Update(idempotency_key, reply, files), uploads)
        return case_id

    asked = [first.key, first.requester, first.cc, first.subject, first.text, files]
    scoped_key = [orchestration_id, idempotency_key]
    made = workspace_keys.act_once(caller.workspace, "case_open", scoped_key, asked, StateConflict, act)
    return case_queries.case(caller, made), made == case_id
