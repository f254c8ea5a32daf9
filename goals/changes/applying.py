"""Makes a workspace's definitions what some files say, all at once or not at all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from django.db import transaction

from goals.changes import publishing
from goals.changes.models import StoredScenario
from goals.changes.publishing import Guard, Verdict
from goals.changes.scenarios import keeping
from orchestrations import library, plans, setup_checks, workflow_drafts, workflows
from orchestrations.authoring import require_author
from orchestrations.errors import Refusal
from orchestrations.models import Orchestration, StoredWorkflow, Version
from orchestrations.spec import diff, filed, pins, references
from orchestrations.spec.documents import Json
from orchestrations.spec.filed import Filed, Kind
from orchestrations.spec.graph import Graph
from orchestrations.spec.issues import Issue
from orchestrations.spec.scenario import Scenario
from orchestrations.spec.workflow import Workflow
from orchestrations.spec.workflow_checks import issues_in
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.models import Workspace

EDITED_MEANWHILE = "It has been edited on the server since the last pull. Pull it, or overwrite it with `--force`."


@dataclass(frozen=True)
class Files:
    orchestrations: Mapping[str, Graph]
    workflows: Mapping[str, Workflow]
    scenarios: Mapping[str, Scenario]  # by `orchestration_id/scenario_id`
    pulled: Mapping[str, str] | None  # the digests that were last seen, by `kind/id`; None overwrites anything


@dataclass(frozen=True)
class Change:
    kind: Kind
    id: str
    what: str
    details: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Problem:
    kind: Kind
    id: str
    issue: Issue


@dataclass
class Outcome:
    changes: list[Change] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def documents_of(workspace: Workspace) -> dict[str, list[Json]]:
    graphs = library.all_of(workspace).filter(archived=False).order_by("slug")
    scenarios = [(f"{row.slug}/{stored.scenario_id}", stored) for row in graphs for stored in keeping.all_of(row)]
    return {
        "scenarios": [filed.document_of(stored.scenario, name) for name, stored in scenarios if not stored.case_id],
        "tied_scenarios": [name for name, stored in scenarios if stored.case_id],
        "orchestrations": [filed.document_of(row.draft, row.slug) for row in graphs],
        "workflows": [filed.document_of(row.definition, row.automation_id) for row in workflows.all_of(workspace)],
    }


def apply(caller: Caller, files: Files, *, publish: bool, override_reason: str | None, dry_run: bool) -> Outcome:
    """Adds and changes definitions, and never removes one. With a problem or `dry_run`, it is all taken back."""
    require_author(caller)
    reason = (override_reason or "").strip()
    return publishing.guarded(lambda guard: _apply(caller, files, guard, reason, publish=publish, dry_run=dry_run))


def _apply(caller: Caller, files: Files, guard: Guard, reason: str, *, publish: bool, dry_run: bool) -> Outcome:
    work = _Application(caller, files)
    for name, workflow in sorted(files.workflows.items()):
        work.attempt("workflows", name, work.workflow(name, workflow))
    for name, graph in sorted(files.orchestrations.items()) if not work.outcome.problems else ():
        work.attempt("orchestrations", name, work.orchestration(name, graph, publish=publish))
    for name, scenario in sorted(files.scenarios.items()) if not work.outcome.problems else ():
        work.attempt("scenarios", name, work.scenario(name, scenario))
    due = [] if work.outcome.problems else work.to_publish
    for row, failed in zip(due, guard.failed(*(publishing.suite_of(row, due) for row in due)), strict=True):
        if failed and not reason:
            work.outcome.problems += _failures(row.slug, failed, files)
        else:
            work.publish(row.slug, publishing.override_of(failed, reason))
    for name in work.published if not work.outcome.problems else ():  # last, since they may start each other
        work.attempt("orchestrations", name, work.children_of(name))
    if work.outcome.changes:
        names = ", ".join(dict.fromkeys(change.id for change in work.outcome.changes))
        audit.record(caller.workspace, caller.actor.name, f"Applied definitions from files: {names[:500]}")
    transaction.set_rollback(dry_run or bool(work.outcome.problems))
    return work.outcome


class _Application:
    def __init__(self, caller: Caller, files: Files) -> None:
        self._caller, self._pulled, self.outcome = caller, files.pulled, Outcome()
        self.to_publish: list[Orchestration] = []
        self.published: dict[str, Version] = {}

    def attempt(self, kind: Kind, name: str, issues: Iterator[Issue]) -> None:
        try:
            self.outcome.problems += [Problem(kind, name, issue) for issue in issues]
        except Refusal as refusal:
            self.outcome.problems.append(Problem(kind, name, Issue(refusal.code, refusal.detail)))

    def _may_overwrite(self, kind: Kind, name: str, present: Filed, applied_digest: str) -> bool:
        """Says whether what is there was last pulled, or itself came from a file, as in a CI job's earlier run."""
        return self._pulled is None or filed.digest_of(present, name) in (
            self._pulled.get(f"{kind}/{name}"),
            applied_digest,
        )

    def workflow(self, name: str, workflow: Workflow) -> Iterator[Issue]:
        workspace, wanted = self._caller.workspace, filed.digest_of(workflow, name)
        row = StoredWorkflow.objects.of(workspace).filter(automation_id=name).select_for_update().first()
        if row and filed.digest_of(row.definition, name) == wanted:
            return
        if row and not self._may_overwrite("workflows", name, row.definition, row.applied_digest):
            yield Issue("edited_meanwhile", EDITED_MEANWHILE)
            return
        if found := issues_in(workflow) or workflow_drafts.obstacles(workspace, workflow):
            yield from found
            return
        details = _in_words(diff.of_workflow(row.definition, workflow, ())) if row else []
        self.outcome.changes.append(Change("workflows", name, "changed" if row else "added", details))
        row = workflows.overwrite(row, workflow) if row else workflows.create(self._caller, workflow)
        StoredWorkflow.objects.filter(pk=row.pk).update(applied_digest=wanted)

    def orchestration(self, name: str, graph: Graph, *, publish: bool) -> Iterator[Issue]:
        caller, wanted = self._caller, filed.digest_of(graph, name)
        row = library.all_of(caller.workspace).filter(slug=name).select_for_update(no_key=True).first()
        differs = row is None or filed.digest_of(row.draft, name) != wanted
        if row and differs and not self._may_overwrite("orchestrations", name, row.draft, row.applied_digest):
            yield Issue("edited_meanwhile", EDITED_MEANWHILE)
            return
        used = workflows.definitions(caller.workspace, (node.automation_id for node in graph.workflow_nodes))
        pinned = pins.pinned(graph, used)
        reviewed = library.review(caller.workspace, pinned)
        if reviewed.issues and (differs or publish):
            yield from reviewed.issues
            return
        changed = {change.id for change in self.outcome.changes if change.kind == "workflows"}
        if differs:
            details = _in_words(diff.between(row.draft, graph, {}, {})) if row else []
            self.outcome.changes.append(Change("orchestrations", name, "changed" if row else "added", details))
        if row is None:
            row = library.create(caller, name, pinned)
        elif differs or ((publish or changed & reviewed.workflows.keys()) and pinned != row.draft):
            row = library.replace(caller, name, pinned, row.updated_at_ms)
        if differs:
            Orchestration.objects.filter(pk=row.pk).update(applied_digest=wanted)
        if publish and _differs_from_live(row, reviewed.workflows):
            self.to_publish.append(row)

    def scenario(self, name: str, scenario: Scenario) -> Iterator[Issue]:
        (owner, _, scenario_id), wanted = name.partition("/"), filed.digest_of(scenario, name)
        row = library.get(self._caller.workspace, owner, lock=True)
        stored = keeping.all_of(row).filter(scenario_id=scenario_id).first()
        if stored and filed.digest_of(stored.scenario, name) == wanted:
            return
        if stored and not self._may_overwrite("scenarios", name, stored.scenario, stored.applied_digest):
            yield Issue("edited_meanwhile", EDITED_MEANWHILE)
            return
        self.outcome.changes.append(
            Change("scenarios", name, "changed" if stored else "added", _parts(stored, scenario))
        )
        if stored:
            keeping.change(self._caller, row, scenario_id, lambda _: scenario)
        else:
            keeping.add(self._caller, row, scenario_id, scenario)
        keeping.all_of(row).filter(scenario_id=scenario_id).update(applied_digest=wanted)

    def publish(self, name: str, override: library.Override | None) -> None:
        version = self.published[name] = library.publish(self._caller, name, None, "Applied from files.", override)
        details = [f"although the scenario {failed} fails" for failed in override.scenario_ids] if override else []
        self.outcome.changes.append(Change("orchestrations", name, f"published as version {version.number}", details))

    def children_of(self, name: str) -> Iterator[Issue]:
        """Finds the children that a version which has just been published could not start."""
        version = self.published[name]
        named = [it for it in references.in_graph(version.graph, version.used_workflows) if it.kind == "child"]
        for notice in setup_checks.notices(self._caller.workspace, named):
            yield Issue(notice.code, notice.message)


def _failures(owner: str, failed: list[Verdict], files: Files) -> Iterator[Problem]:
    """Puts each failure in its scenario's file, or else in its orchestration's."""
    code = publishing.ScenariosFailed.code
    for verdict in failed:
        for failure in verdict.failures:
            text = f"The scenario `{verdict.title}` fails. {failure.sentence}"
            if (name := f"{owner}/{verdict.scenario_id}") in files.scenarios:
                yield Problem("scenarios", name, Issue(code, text, field=".".join(map(str, failure.field[:2]))))
            else:
                yield Problem("orchestrations", owner, Issue(code, f"{text} It is on the server, and not in a file."))
    yield Problem("orchestrations", owner, Issue(code, "To publish it anyway, say why with `--override-reason`."))


def _parts(stored: StoredScenario | None, scenario: Scenario) -> list[str]:
    old, new = (stored.scenario if stored else scenario).written(), scenario.written()
    return [f"{field} differs" for field in Scenario.model_fields if old.get(field) != new.get(field)]


def _differs_from_live(row: Orchestration, used: dict[str, Workflow]) -> bool:
    if not row.latest_version:
        return True
    live = plans.published(row.pk, row.latest_version)
    return bool(diff.between(live.graph, row.draft, live.workflows, used))


def _in_words(changes: list[diff.Change]) -> list[str]:
    return [
        f"{one.part} {one.title} {one.kind}" + "".join(f"\n  {detail}" for detail in one.details) for one in changes
    ]
