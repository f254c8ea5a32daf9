from typing import Any

from django.http import HttpResponse
from ninja import Router

from console.api.cases import Change, KeyOrNumber, Said
from console.api.http import ApiRequest, Position, answer
from console.api.wire.records import Records
from goals.changes import rehearsal
from goals.kernel.refusals import InvalidRequest
from goals.kernel.scope import case_record, message_record
from orchestrations import library, plans
from orchestrations.clock import now_ms
from orchestrations.spec.documents import Json
from orchestrations.spec.shapes import Instant, Key, Shape

router = Router()


class ScriptedEvent(Said):
    event_id: KeyOrNumber | None = None


class ScriptedUpdate(Change):
    idempotency_key: Key | None = None


class Cue(Shape):
    at_ms: Instant
    event: ScriptedEvent | None = None
    update: ScriptedUpdate | None = None

    def cue(self, place: int) -> rehearsal.Cue:
        if self.event and not self.update:
            return rehearsal.Cue(self.at_ms, self.event.command(self.event.event_id or f"script:{place}"))
        if self.update and not self.event:
            return rehearsal.Cue(self.at_ms, self.update.command(self.update.idempotency_key or f"script:{place}"))
        raise InvalidRequest(f"`script[{place}]` needs either an `event` or an `update`.")


class Rehearsal(Shape):
    version: Position = 0
    start_at_ms: Instant | None = None
    until_ms: Instant
    script: list[Cue] = []
    outputs: dict[str, Any] = {}
    metadata: Json = None

    def scenario(self) -> rehearsal.Scenario:
        script = [entry.cue(place) for place, entry in enumerate(self.script)]
        first_ms = min((cue.at_ms for cue in script), default=now_ms())
        start_at_ms = first_ms if self.start_at_ms is None else self.start_at_ms
        return rehearsal.Scenario(start_at_ms, self.until_ms, script, self.outputs, self.metadata)


@router.post("/{orchestration_id}/rehearse")
def rehearse(request: ApiRequest, orchestration_id: str, body: Rehearsal) -> HttpResponse:
    """Plays a script on a virtual clock and stores nothing. Answers `{goal, case, messages, path, events}`."""
    workspace = request.auth.workspace
    plan = plans.of(library.get(workspace, orchestration_id), body.version)
    box = rehearsal.rehearse(plan, body.scenario(), plan_for=plans.for_children(workspace, plan))
    if not box.generations:
        return answer({"goal": None, "case": None, "messages": [], "path": [], "events": []})
    records = Records(box.view(), workspace)
    return answer(
        {
            "goal": records.goal(),
            "case": case_record(box.view()) if box.state.case else None,
            "messages": [message_record(message) for message in box.conversation],
            "path": rehearsal.path_of(box),
            "events": [records.event(entry) for entry in box.entries],
        }
    )
