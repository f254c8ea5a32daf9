"""An export becomes a new workspace. The caller's transaction makes it all or nothing."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import Count, F, OuterRef, Subquery

from console.transfer import archive
from console.transfer.loading import BATCH_ROWS, Loader
from console.transfer.outcome import CannotTransfer, Progress, SetAside, Shelf
from console.transfer.tables import CASE, GOAL
from goals.articles import indexing
from goals.kernel import codec
from goals.kernel.state import State
from goals.models import Case, Goal, Message, SearchText
from goals.queries import case_queries
from goals.retention import removal
from goals.retention.models import Import
from goals.schedules import of_workflows
from goals.store import refreshing, search, verify
from goals.tasks import ROUTINES
from goals.workers import holding
from orchestrations.models import Orchestration, Version
from orchestrations.spec.formats import UnknownFormat
from orchestrations.tenancy import connections, vault
from orchestrations.tenancy.models import Workspace

MESSAGES_PER_READ = 100


@dataclass(frozen=True)
class Options:
    slug: str | None = None  # in place of the one that it had
    source_key: str = ""  # the secret key of the installation that it came from
    without_secrets: bool = False


def import_workspace(path: Path, options: Options, progress: Progress, shelf: Shelf) -> str:
    """Makes a new workspace of an export, and says what came of it."""
    with archive.opened(path) as file:
        header = archive.header_of(file)
        slug = options.slug or header.workspace
        if Import.objects.filter(workspace__slug=slug, export_id=header.export_id).exists():
            return f"This export is already in the workspace `{slug}`. Nothing was changed."
        _require_key(header, options)
        loader = Loader(_new_workspace(slug), header.outlast_export, options.source_key, shelf)
        total, read = sum(header.counts.values()), 0
        for read, (number, text) in enumerate(archive.rows(file), 1):
            loader.take(number, text)
            if read % BATCH_ROWS == 0:
                progress(f"Read {read:,} of {total:,} rows")
        loader.flush()
    if read < total:
        shelf(SetAside("the file", f"Its header counts {total:,} rows, and it has {read:,}."))
    workspace = loader.workspace
    if header.outlast_export == 1:  # its versions do not say, and went by the workspace
        versions = Version.objects.filter(orchestration__workspace=workspace)
        versions.update(default_model=connections.has_default_model(workspace.pk))
    _index_cases(workspace, progress)
    indexing.index_all(workspace)
    refreshing.refresh(Goal.objects.of(workspace))
    _keep_only_what_is_whole(loader, progress, shelf)
    of_workflows.follow_all(workspace)
    for routine in ROUTINES:
        routine.schedule_all(workspace.pk)
    Import.objects.create(workspace=workspace, export_id=header.export_id)
    holding.hold(workspace, f"Imported the workspace from an export of “{header.workspace}”")
    goals, cases = Goal.objects.of(workspace).filter(case=None).count(), Case.objects.of(workspace).count()
    known = ", ".join(sorted(loader.known_people.values()))
    held = "It is held: it sends nothing until you `release` it."
    return f"Imported the workspace `{slug}`. Goals: {goals:,}. Cases: {cases:,}. {held}" + (
        f" These accounts were here already, and are now members of it: {known}." if known else ""
    )


def _require_key(header: archive.Header, options: Options) -> None:
    try:
        vault.unseal(vault.adopted(header.key_check, options.source_key))
    except vault.Unreadable:
        if not options.without_secrets:
            raise CannotTransfer(
                "The export's secrets are sealed under the secret key of the installation that made it. Pass "
                "--secret-key-file with that key, or --without-secrets to enter secrets and passwords again later."
            ) from None


def _new_workspace(slug: str) -> Workspace:
    if Workspace.objects.filter(slug=slug).exists():
        raise CannotTransfer(f"There is already a workspace `{slug}`. Choose another name with --workspace.")
    workspace = Workspace(slug=slug, name=slug)
    try:
        workspace.clean_fields()
    except ValidationError as error:
        raise CannotTransfer(f"{slug!r} cannot name a workspace. {error.messages[0]}") from None
    workspace.save()
    return workspace


def _index_cases(workspace: Workspace, progress: Progress) -> None:
    cases = Case.objects.of(workspace)
    cases.update(goal=Subquery(Goal.objects.filter(case=OuterRef("pk")).order_by("-pk").values("pk")[:1]))
    pks = list(cases.exclude(goal=None).values_list("pk", "goal"))
    for done, (case_pk, goal_pk) in enumerate(pks, 1):
        try:
            _index_case(workspace.pk, case_pk, Goal.objects.values_list("state", flat=True).get(pk=goal_pk))
        except (msgspec.DecodeError, UnknownFormat):
            continue  # the check of its goal will say why
        progress(f"Indexed {done:,} of {len(pks):,} cases")


def _index_case(workspace_pk: int, case_pk: int, state: str) -> None:
    if case := codec.decode(state, State).case:
        SearchText.objects.create(**search.heading_row(workspace_pk, case_pk, case.details))
    conversation, last_seq = Message.objects.filter(case=case_pk).order_by("seq"), 0
    while messages := case_queries.messages_in(conversation.filter(seq__gt=last_seq)[:MESSAGES_PER_READ]):
        SearchText.objects.bulk_create(SearchText(**search.message_row(workspace_pk, case_pk, one)) for one in messages)
        last_seq = messages[-1].seq


def _keep_only_what_is_whole(loader: Loader, progress: Progress, shelf: Shelf) -> None:
    """Takes out what did not come whole.

    A goal comes whole and true to its log, or not at all. So does a case, with all its generations.
    """
    workspace = loader.workspace
    counted = Orchestration.objects.of(workspace).annotate(found=Count("versions"))
    short_of_versions = dict(counted.exclude(found=F("latest_version")).values_list("pk", "slug"))
    goals = list(
        Goal.objects.of(workspace).order_by("pk").values_list("pk", "goal_id", "case__pk", "orchestration__pk")
    )
    for done, (pk, goal_id, case_pk, orchestration_pk) in enumerate(goals, 1):
        reasons = verify.differences(workspace.pk, goal_id)
        if orchestration_pk in short_of_versions:
            reasons = ["a version of its orchestration is missing"]
        elif pk in loader.damaged[GOAL] or case_pk in loader.damaged[CASE]:
            reasons = ["one of its rows was set aside"]
        if reasons and case_pk is None:
            removal.remove_goals(workspace.pk, [pk])
            shelf(SetAside(goal_id, f"The whole goal is left out: {reasons[0]}."))
        elif reasons:
            _leave_out_case(workspace, case_pk, reasons[0], shelf)
        progress(f"Checked {done:,} of {len(goals):,} goals")
    for empty_pk in list(Case.objects.of(workspace).filter(goal=None).values_list("pk", flat=True)):
        _leave_out_case(workspace, empty_pk, "it has no goal", shelf)
    for orchestration_pk, slug in short_of_versions.items():
        Orchestration.objects.filter(pk=orchestration_pk).delete()
        shelf(SetAside(slug, "The whole orchestration is left out: one of its versions is missing."))


def _leave_out_case(workspace: Workspace, case_pk: int, reason: str, shelf: Shelf) -> None:
    if case_id := Case.objects.filter(pk=case_pk).values_list("case_id", flat=True).first():
        removal.remove_cases(workspace.pk, [case_pk])
        shelf(SetAside(case_id, f"The whole case is left out: {reason}."))
