"""What the workspace has that a field can name. Each list is read only if a form asks for it."""

from functools import cached_property

from console.pages.phrases import told_apart
from goals.webhooks import triggers
from orchestrations import workflows
from orchestrations.models import Orchestration
from orchestrations.spec.workflow import Workflow
from orchestrations.tenancy import connections, members
from orchestrations.tenancy.connections import KnownTool
from orchestrations.tenancy.models import Workspace


class Offers:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def workflows(self) -> dict[str, Workflow]:
        rows = sorted(workflows.all_of(self.workspace), key=lambda row: row.definition.name.casefold())
        return {row.automation_id: row.definition for row in rows}

    @cached_property
    def orchestrations(self) -> dict[str, str]:
        rows = Orchestration.objects.of(self.workspace).filter(archived=False, standalone=False).order_by("name")
        return told_apart(dict(rows.values_list("slug", "name")))

    @cached_property
    def teams(self) -> list[str]:
        return members.team_names(self.workspace)

    @cached_property
    def people(self) -> list[str]:
        return list(members.all_of(self.workspace).values_list("user__username", flat=True))

    @cached_property
    def approvers(self) -> dict[str, str]:
        return {"": "Any operator"} | {team: team for team in self.teams}

    @cached_property
    def addressees(self) -> list[str]:
        return [*self.teams, *self.people]

    @cached_property
    def triggers(self) -> dict[str, str]:
        return told_apart({row.trigger_id: row.name for row in triggers.all_of(self.workspace) if not row.is_for_runs})

    @cached_property
    def tools(self) -> dict[str, KnownTool]:
        return connections.known_tools(self.workspace)

    def connections(self, kind: str) -> dict[str, str]:
        return {name: name for name in connections.names(self.workspace, kind)}
