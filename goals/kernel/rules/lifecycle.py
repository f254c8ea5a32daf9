"""Starting, pausing, cancelling and upgrading a goal."""

from msgspec.structs import replace

from goals.kernel import commands as c
from goals.kernel import events as e
from goals.kernel import ids, moves, scope
from goals.kernel.arrivals import planned_arrival
from goals.kernel.commands import APPLIED, Outcome
from goals.kernel.refusals import InvalidRequest, LimitReached, RunNotFound, StateConflict
from goals.kernel.state import Policy
from goals.kernel.turn import Turn
from goals.kernel.values import Value, to_nano_usd
from orchestrations.spec.expressions import ExpressionError
from orchestrations.spec.plan import Plan


def start(turn: Turn, command: c.Start) -> Outcome:
    plan = turn.lookup.plan(command.version)
    if plan.graph.case is not None:
        raise InvalidRequest(f"`{plan.orchestration_id}` makes cases. Send it an event at /api/cases/events instead.")
    kept, policy = turn.keep(command.metadata), _policy(plan, *command.most)
    started = _started(plan, command.goal_id, command.objective, policy, kept)
    turn.emit(replace(started, parent=command.parent))
    if command.cancelled:
        moves.end_goal(turn, "cancelled", "person", command.cancelled)
    else:
        _enter_root(turn, plan)
    return APPLIED


def open_case(turn: Turn, command: c.OpenCase) -> None:
    start_case(turn, command)
    _enter_root(turn, turn.plan)


def start_case(turn: Turn, command: c.OpenCase) -> None:
    plan = turn.lookup.plan(turn.lookup.latest_version() if command.version is None else command.version)
    if (policy := plan.graph.case) is None:
        raise InvalidRequest(f"`{plan.orchestration_id}` has no `case` block in version {plan.version}.")
    details = replace(command.details, fields=turn.keep(command.fields), summary=turn.keep(command.summary))
    if command.event and not details.subject:
        details = replace(details, subject=command.event.subject)
    if command.event and not details.requester:
        details = replace(details, requester=command.event.requester)
    clock_ids = tuple(clock.clock_id for clock in policy.clocks)
    opening = e.CaseOpening(details, moves.windows_of(policy), clock_ids, command.tally, command.pending)
    goal_id = ids.goal_of_case(details.case_id, details.generation)
    started = _started(plan, goal_id, details.subject or details.key, _policy(plan), turn.keep(command.metadata))
    turn.emit(replace(started, case=opening))


def _policy(plan: Plan, most_tokens: int | None = None, most_cost: int | None = None) -> Policy:
    def least(*limits: int | None) -> int | None:
        return min((limit for limit in limits if limit is not None), default=None)

    given = plan.graph.policy
    cost = None if given.max_total_cost_usd is None else to_nano_usd(given.max_total_cost_usd)
    tokens = least(given.max_total_tokens, most_tokens)
    return Policy(given.max_hops, given.on_limit, given.deadline_at_ms, tokens, least(cost, most_cost))


def _started(plan: Plan, goal_id: str, objective: str, policy: Policy, metadata: Value) -> e.Started:
    return e.Started(goal_id, plan.orchestration_id, plan.version, objective, plan.graph.root_node_id, policy, metadata)


def _enter_root(turn: Turn, plan: Plan) -> None:
    root = plan.nodes[plan.graph.root_node_id]
    if root.kind == "terminal":
        moves.reach_terminal(turn, root, None, None)
        return
    try:
        turn.emit(planned_arrival(turn, root, scope.scope(turn, turn.state.visit.input, {})))
    except ExpressionError as error:
        raise InvalidRequest(f"{root.title} cannot open with this `metadata`: {error}") from None


def _require_in_run(turn: Turn, number: int) -> None:
    """Refuses a command for a run that is over, so that it cannot reach whatever the goal has gone on to."""
    state = turn.state
    if number > state.run_count:
        raise RunNotFound("There is no such run.")
    if number and state.ending is None and (number != state.visit.run or state.has_finished_node):
        raise StateConflict("That run is over. Ask this of its goal instead.")


def pause(turn: Turn, command: c.Pause) -> Outcome:
    _require_in_run(turn, command.run)
    turn.require_open()
    if turn.state.pause:
        return Outcome("already_paused")
    turn.emit(e.Paused("person", command.reason))
    return Outcome("paused")


def require_room(turn: Turn) -> None:
    if limit := moves.blocking_limit(turn):
        raise LimitReached(f"{limit} Extend the budget to go on.")


def resume(turn: Turn, command: c.Resume) -> Outcome:
    _require_in_run(turn, command.run)
    turn.require_open()
    if not turn.state.pause:
        return Outcome("not_paused")
    require_room(turn)
    turn.emit(e.Resumed(command.reason))
    return Outcome("resumed")


def cancel(turn: Turn, command: c.Cancel) -> Outcome:
    _require_in_run(turn, command.run)
    if turn.state.ending:
        return Outcome("already_ended")
    moves.end_goal(turn, "cancelled", "person", command.reason)
    return Outcome("cancelled")


def upgrade(turn: Turn, command: c.Upgrade) -> Outcome:
    turn.require_open()
    target = turn.lookup.plan(command.version)
    if target.version == turn.state.version:
        return Outcome("unchanged")
    if obstacle := moves.upgrade_obstacle(turn, target):
        raise StateConflict(obstacle)
    moves.upgrade(turn, target)
    return Outcome("upgraded")
