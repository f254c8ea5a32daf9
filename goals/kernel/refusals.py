"""Why the kernel says no."""

from orchestrations.errors import Conflict, Forbidden, Gone, Invalid, NotFound, Unprocessable


class InvalidRequest(Invalid):
    code = "invalid_goal_request"


class ReasonRequired(Invalid):
    code = "goal_action_reason_required"


class GoalForbidden(Forbidden):
    code = "goal_forbidden"


class GoalNotFound(NotFound):
    code = "goal_not_found"


class CaseNotFound(NotFound):
    code = "case_not_found"


class RunNotFound(NotFound):
    code = "run_not_found"


class StepNotFound(NotFound):
    code = "step_not_found"


class TaskNotFound(NotFound):
    code = "task_not_found"


class HandoffNotFound(NotFound):
    code = "handoff_not_found"


class WaitNotFound(NotFound):
    code = "wait_not_found"


class ActionNotFound(NotFound):
    code = "goal_action_not_found"


class GoalEnded(Conflict):
    code = "goal_terminal"


class StateConflict(Conflict):
    code = "goal_state_conflict"


class LimitReached(Conflict):
    code = "goal_limit_reached"


class WaitConflict(Conflict):
    code = "wait_resolution_conflict"


class TaskConflict(Conflict):
    code = "task_conflict"


class UnseenMessages(Conflict):
    code = "unseen_messages"


class CaseMerged(Conflict):
    code = "case_merged"


class DifferentCustomers(Conflict):
    code = "different_customers"


class DraftGone(Conflict):
    code = "draft_gone"


class StaleAction(Conflict):
    code = "stale_goal_action"


class ActionNotAvailable(Conflict):
    code = "goal_action_not_available"


class ActionKeyReused(Conflict):
    code = "goal_action_idempotency_conflict"


class CursorNotRetained(Gone):
    code = "projection_cursor_not_retained"


class ArtifactPolicyViolation(Unprocessable):
    code = "artifact_policy_violation"
