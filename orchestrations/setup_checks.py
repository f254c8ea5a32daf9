"""Holds what a definition names against what its workspace has set up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from django.dispatch import Signal

from orchestrations.models import Orchestration
from orchestrations.spec import references
from orchestrations.spec.issues import Issue, Notice
from orchestrations.spec.references import Reference
from orchestrations.tenancy import connections, members
from orchestrations.tenancy.actor import Names
from orchestrations.tenancy.models import Connection, Workspace

MISSING_CONNECTION, MISSING_TRIGGER, MISSING_TEAM = "missing_connection", "missing_trigger", "missing_team"
MISSING_CHILD = "missing_child"

# Triggers lie a layer above. Their app answers with a `KnownTrigger` for each of `trigger_ids` that `workspace` has.
describe_triggers = Signal()


@dataclass(frozen=True)
class KnownTrigger:
    name: str
    enabled: bool
    is_for_runs: bool


def issues(workspace: Workspace, named: Sequence[Reference]) -> list[Issue]:
    """Finds the waits that name a trigger which starts runs."""
    triggers = _Setup(workspace, named).triggers
    message = "{}: the trigger `{}` starts runs, so a wait cannot use it. Make one that wakes waits, under {}."
    return [
        Issue("trigger_starts_runs", message.format(it.place, trigger.name, _TRIGGERS), it.node_id, field=it.field)
        for it in named
        if it.kind == "trigger" and (trigger := triggers.get(it.name)) and trigger.is_for_runs
    ]


def notices(workspace: Workspace, named: Sequence[Reference]) -> list[Notice]:
    """Says what is still to be set up and how, once for each thing, at the first place that names it."""
    setup, first = _Setup(workspace, named), dict[tuple[str, str], Reference]()
    for it in named:
        first.setdefault((it.kind, it.name), it)
    lacks = ((it, setup.lack(it)) for it in first.values())
    return [Notice(lack[0], f"{it.place} {lack[1]}") for it, lack in lacks if lack]


_CONNECTIONS, _TRIGGERS, _TEAMS = "Settings, Connections", "Settings, Webhook triggers", "Settings, Teams"
_KINDS = {"http": "HTTP", "model": "model", "mcp": "MCP"}


class _Setup:
    """Reads each list only if a reference asks for it."""

    def __init__(self, workspace: Workspace, named: Sequence[Reference]) -> None:
        self.workspace, self.named = workspace, named

    @cached_property
    def triggers(self) -> dict[str, KnownTrigger]:
        if not (trigger_ids := references.names(self.named, "trigger")):
            return {}
        ((_, found),) = describe_triggers.send(None, workspace=self.workspace, trigger_ids=trigger_ids)
        return cast("dict[str, KnownTrigger]", found)

    @cached_property
    def connections(self) -> list[Connection]:
        return connections.for_steps(self.workspace.pk)

    @cached_property
    def addressees(self) -> Names:
        return members.known_names(self.workspace)

    @cached_property
    def teams(self) -> Names:
        return members.names_of_teams(self.workspace)

    @cached_property
    def orchestrations(self) -> dict[str, Orchestration]:
        rows = Orchestration.objects.of(self.workspace).filter(standalone=False).defer("document")
        return {row.slug: row for row in rows.filter(slug__in=references.names(self.named, "child"))}

    def _why_no_child(self, orchestration_id: str) -> str | None:
        if (row := self.orchestrations.get(orchestration_id)) is None:
            return "is not here. Add it, or choose another."
        if row.archived:
            return "is archived. Choose another."
        if not row.latest_version:
            return "is not published. Publish it before this step runs."
        if row.versions.get(number=row.latest_version).graph.case:
            return "makes cases. Choose one that makes goals."
        return None

    def lack(self, it: Reference) -> tuple[str, str] | None:
        """Gives a code, and the rest of a sentence that begins with the reference's place."""
        name = f"`{it.name}`"
        match it.kind:
            case "http" | "model" | "mcp" if (it.kind, it.name) not in {(c.kind, c.name) for c in self.connections}:
                return (
                    MISSING_CONNECTION,
                    f"needs the {_KINDS[it.kind]} connection {name}. Add it under {_CONNECTIONS}.",
                )
            case "default_model" if not any(connection.is_default for connection in self.connections):
                return MISSING_CONNECTION, f"needs a default model. Add one under {_CONNECTIONS}."
            case "tool" if sum(connection.kind == "mcp" for connection in self.connections) != 1:
                way = f"Add one under {_CONNECTIONS}, and write the tool as `connection/{it.name}`."
                return MISSING_CONNECTION, f"needs an MCP connection for the tool {name}. {way}"
            case "trigger" if it.name not in self.triggers:
                way = f"Make one that wakes waits under {_TRIGGERS}, and choose it in the wait."
                return MISSING_TRIGGER, f"waits on the trigger {name}, which is not here. {way}"
            case "trigger" if not self.triggers[it.name].enabled:
                name = f"`{self.triggers[it.name].name}`"
                return MISSING_TRIGGER, f"waits on the trigger {name}, which is disabled. Enable it under {_TRIGGERS}."
            case "child" if why := self._why_no_child(it.name):
                return MISSING_CHILD, f"starts a goal of the orchestration {name}, which {why}"
            case "addressee" if it.name not in self.addressees:
                way = f"The admins are told until you add the team under {_TEAMS}."
                return MISSING_TEAM, f"names {name}, which is no team or member. {way}"
            case "team" if it.name not in self.teams:
                return MISSING_TEAM, f"needs the team {name}. Add it under {_TEAMS}."
        return None
