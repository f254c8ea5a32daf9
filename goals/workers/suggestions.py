"""A reply that a model suggests when a person asks, on any case. It can read articles, and has no other tool."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from goals import engine
from goals.kernel import commands as c
from goals.kernel import moves, scope
from goals.kernel.permissions import authorize
from goals.kernel.refusals import StateConflict
from goals.kernel.run_state import Job
from goals.kernel.values import NO_USAGE, NULL, Usage
from goals.queries.goal_queries import GoalView
from goals.steps import agent
from goals.steps.probe import MODEL_TIMEOUT_MS
from goals.steps.work import Failed, Work
from goals.workers import reference
from goals.workers.pool import release_connection
from orchestrations import limits
from orchestrations.spec.actions import AgentAction
from orchestrations.spec.documents import Json
from orchestrations.spec.expressions import ExpressionError
from orchestrations.spec.templates import Filler
from orchestrations.spec.workflow import Step
from orchestrations.tenancy import connections
from orchestrations.tenancy.access import Caller

_ASKED = (
    "A support engineer has asked you to draft the next reply to this customer, and will check it. Search the help "
    "articles if they may help. You have no other tool now, so claim no action. Answer with the reply alone, as plain "
    "text in the customer's language."
)


@dataclass
class Suggestion:
    text: str = ""
    usage: Usage = NO_USAGE
    articles: dict[str, str] = field(default_factory=dict)  # the titles of those that were read, by id

    def record(self, entry: Json, usage: Usage = NO_USAGE) -> Json:
        self.usage += usage
        if article := entry.get("article"):
            self.articles[article["id"]] = article["title"]
        return entry | {"acts": False}


def suggest(caller: Caller, view: GoalView) -> Suggestion:
    """Asks the model, and counts what that cost against the case, also where it fails."""
    authorize(caller.actor, c.CountDraft)
    if spent := moves.spent_budget(view.state):
        raise StateConflict(spent)
    suggestion, action = Suggestion(), _action(view)
    history = reference.history_for(view, Job(0, "agent", shown=(view.last_seq, view.last_seq)))
    assert history is not None
    shown = {one.seq for one in history.messages}
    recent = [one for one in view.recent(limits.RECENT_MESSAGES) if one.seq in shown or one.for_person]
    recent = [one for one in recent if not one.withheld]
    work = Work(
        step=Step(node_id="suggest", timeout_ms=MODEL_TIMEOUT_MS),
        request={"instructions": action.instructions},
        effect_key=f"{view.state.goal_id}/{view.state.cursor}",
        attempt=1,
        goal_objective="",
        connections=connections.for_steps(caller.workspace.pk),
        journal=[],
        record=suggestion.record,
        articles=reference.StoredArticles(caller.workspace.pk),
        needs_prices=view.state.policy.max_cost_nano_usd is not None,
        history=replace(history, messages=recent),
    )
    release_connection()
    try:
        result = agent.perform(work, action)
        suggestion.text, suggestion.usage = result.output["text"], suggestion.usage + result.usage
    except Failed as failure:
        suggestion.usage += failure.usage
        raise StateConflict(f"There is no draft. {failure.error}") from None
    finally:
        if suggestion.usage != NO_USAGE:
            engine.execute(caller, view.state.goal_id, c.CountDraft(suggestion.usage))
    return suggestion


def _action(view: GoalView) -> AgentAction:
    """Takes the model and the instructions of the first step that answers this case's customers, if there is one."""
    steps = (step for workflow in view.plan.workflows.values() for step in workflow.flow.nodes)
    actions = (step.action for step in steps if step.result_schema is None)
    usual = next(
        (one for one in actions if isinstance(one, AgentAction) and one.conversation), AgentAction(kind="agent")
    )
    policy = ""
    with suppress(ExpressionError):  # they read what only a run has
        policy = Filler(scope.scope(view, NULL, {})).text(usual.instructions or "")
    return AgentAction(
        kind="agent", instructions=f"{policy}\n\n{_ASKED}".strip(), connection=usual.connection, articles=True
    )
