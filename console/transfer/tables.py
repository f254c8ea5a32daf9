"""Every table: either how a workspace's rows in it are found for an export, or why they are left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db.models import Field, Model, Q, QuerySet

from goals.models import Case, Goal
from goals.store import workspace_keys
from orchestrations.tenancy.models import Workspace

WORKSPACE, USER, CASE, GOAL, RECEIPT = "tenancy.workspace", "tenancy.user", "goals.case", "goals.goal", "goals.receipt"


def label_of(model: type[Model]) -> str:
    """Returns a table's name in exports, which stays when its class is renamed."""
    label = model._meta.label_lower
    renamed = {"webhooks.incomingdelivery": "webhooks.delivery", "changes.storedscenario": "changes.savedscript"}
    return renamed.get(label, label)


@dataclass(frozen=True)
class Table:
    label: str
    way: str = "workspace"  # the look-up from a row to its workspace
    private: tuple[str, ...] = ()  # columns that an export seals, beside the `SealedField`s, which are sealed already
    loose: Mapping[str, str] = field(default_factory=dict)  # columns that hold a table's key without being declared so
    without: tuple[str, ...] = ()

    @cached_property
    def model(self) -> type[Model]:
        return next(model for model in apps.get_models(include_auto_created=True) if label_of(model) == self.label)

    @cached_property
    def columns(self) -> dict[str, "Field[Any, Any]"]:
        return {each.attname: each for each in self.model._meta.concrete_fields if each.attname not in self.without}

    @cached_property
    def references(self) -> dict[str, str]:
        """Gives the table whose key each such column holds."""
        related = {name: each.related_model for name, each in self.columns.items()}
        return {name: label_of(to) for name, to in related.items() if isinstance(to, type)} | {**self.loose}

    def rows_of(self, workspace: Workspace) -> QuerySet[Any]:
        rows = self.model._base_manager.all()
        if self.label == RECEIPT:
            return rows.filter(
                Q(owner__in=Goal.objects.of(workspace).values("goal_id"))
                | Q(owner__in=Case.objects.of(workspace).values("case_id"))
                | Q(owner=workspace_keys.owner_of(workspace.pk))
            )
        if "user_id" in self.references:  # whoever has left the workspace stays behind, and so does what is theirs
            rows = rows.filter(Q(user=None) | Q(user__in=workspace.memberships.values("user")))
        return rows.filter(**{self.way: workspace.pk})


# Each comes after those that it refers to.
EXPORTED = [
    Table(WORKSPACE, "pk"),
    Table(USER, "memberships__workspace", private=("password",)),
    Table("account.emailaddress", "user__memberships__workspace"),
    Table("mfa.authenticator", "user__memberships__workspace", private=("data",)),
    Table("socialaccount.socialaccount", "user__memberships__workspace"),
    Table("tenancy.membership"),
    Table("tenancy.team"),
    Table("tenancy.team_members", "team__workspace"),
    Table("tenancy.token", "membership__workspace"),
    Table("tenancy.auditline"),
    Table("tenancy.connection"),
    Table("orchestrations.storedworkflow"),
    Table("orchestrations.workflowdraft", "workflow__workspace"),
    Table("orchestrations.pastworkflow"),
    Table("orchestrations.orchestration"),
    Table("orchestrations.version", "orchestration__workspace"),
    Table("goals.savedtab"),
    Table("goals.savedreply"),
    Table("goals.customer"),
    Table(CASE, without=("goal_id",)),  # which is its newest
    Table("changes.savedscript", "orchestration__workspace"),
    Table(GOAL, without=("is_counted",)),
    Table("goals.event", "goal__workspace"),
    Table("goals.snapshot", "goal__workspace"),
    Table("goals.record", "goal__workspace", without=("workspace_id",)),
    Table("goals.value", "goal__workspace"),
    Table(RECEIPT),
    Table("goals.message", "case__workspace", loose={"goal_pk": GOAL}),
    Table("goals.memory", "case__workspace"),
    Table("goals.attachment", "case__workspace"),
    Table("goals.notification"),
    Table("goals.bellitem", "notification__workspace"),
    Table("webhooks.trigger"),
    Table("webhooks.trigger_named_by", "trigger__workspace"),
    Table("webhooks.delivery", "trigger__workspace"),
    Table("webhooks.correlation", "delivery__trigger__workspace"),
    Table("mail.mailaccount"),
    Table("deliveries.mailserver"),
    Table("deliveries.reporthook"),
    Table("deliveries.contact", "membership__workspace"),
    Table("deliveries.destination"),
    Table("deliveries.delivery", "destination__workspace"),
    Table("deliveries.receivedmail"),
    Table("deliveries.mailedreply"),
    Table("mail.counter"),
    Table("mail.erasedmail"),
    Table("mail.blockedmail"),
    Table("mail.mailbox"),
    Table("mail.refuseddelivery", "mailbox__workspace"),
    Table("mail.mail", "case__workspace"),
    Table("data.retention"),
    Table("articles.article"),
    Table("schedules.schedule"),
    Table("schedules.occurrence", "schedule__workspace"),
]

LEFT_OUT = {
    "goals.due": "An import derives it from goals, mailboxes, schedules and retention.",
    "goals.gate": "It says how a service has done lately, as this installation saw it.",
    "goals.searchtext": "An import makes it again, since its terms hold row keys.",
    "goals.label": "An import derives it from cases.",
    "goals.goalterms": "Imported goals are counted anew, which makes them.",
    "goals.countedgoal": "Imported goals are counted anew.",
    "goals.tally": "Imported goals are counted anew.",
    "articles.terms": "An import makes them again, since they hold row keys.",
    "orchestrations.studiorecord": "It serves pages that are open in this installation.",
    "changes.livebacktest": "It serves a backtest that is running in this installation.",
    "tenancy.loginlink": "It lasts for minutes.",
    "account.emailconfirmation": "It lasts for days.",
    "tenancy.invitation": "Its link leads to the old installation.",
    "tenancy.signincount": "It lasts for minutes.",
    "socialaccount.socialapp": "Unused: the provider is set in the environment.",
    "socialaccount.socialtoken": "Unused: a provider's tokens are not kept.",
    "sessions.session": "People sign in again.",
    "tenancy.keyfingerprint": "It is the installation's.",
    "goals.refreshedformat": "It is the installation's.",
    "health.process": "It is the installation's.",
    "health.total": "It is the installation's.",
    "data.residue": "It is about this database's files.",
    "data.import": "It is about this database.",
    "contenttypes.contenttype": "Django fills it.",
    "auth.permission": "Django fills it.",
    "auth.group": "Unused: roles and teams do its work.",
    "auth.group_permissions": "Unused, as groups are.",
}

BY_LABEL = {table.label: table for table in EXPORTED}
