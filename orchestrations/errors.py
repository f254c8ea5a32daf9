"""Refusals: each carries the stable code that callers see. The API turns their kinds into statuses in one place."""


class Refusal(Exception):
    """A request that will not be done, with a sentence that names the field or cause."""

    code: str

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail


class Invalid(Refusal):
    """The request is malformed, whatever the state of things."""


class Forbidden(Refusal):
    """The caller's role does not allow it."""


class NotFound(Refusal):
    """What is asked for does not exist in the caller's workspace."""


class Conflict(Refusal):
    """The request cannot be done as things stand now."""


class Gone(Refusal):
    """What is asked for existed, and is no longer kept."""


class Unprocessable(Refusal):
    """The request is well-formed, but against a policy."""


class InvalidDefinition(Invalid):
    code = "invalid_orchestration_request"


class AuthoringForbidden(Forbidden):
    code = "orchestration_forbidden"


class OrchestrationNotFound(NotFound):
    code = "orchestration_not_found"


class WorkflowNotFound(NotFound):
    code = "automation_not_found"


class WorkflowExists(Conflict):
    code = "automation_conflict"


class DraftConflict(Conflict):
    code = "draft_concurrency_conflict"


class OrchestrationArchived(Conflict):
    code = "orchestration_archived"
