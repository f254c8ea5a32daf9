"""Who may ask what of a goal."""

from goals.kernel.commands import Command
from goals.kernel.refusals import GoalForbidden
from goals.kernel.state import State
from orchestrations.tenancy.actor import Actor, Role


def authorize(actor: Actor, kind: type[Command], state: State | None = None) -> None:
    actor.require(kind.role, GoalForbidden)
    if kind.drives and state and not actor.at_least(Role.OPERATOR) and state.started_by != actor.name:
        raise GoalForbidden("A service drives only the goals that it started.")
