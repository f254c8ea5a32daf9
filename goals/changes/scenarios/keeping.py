"""An orchestration's scenarios in the database. Admins change the named ones, and each person has one of their own."""

from collections.abc import Callable, Mapping

from django.db import transaction
from django.db.models import QuerySet

from goals.changes.models import StoredScenario
from goals.kernel.refusals import InvalidRequest
from orchestrations import bundles, library, limits
from orchestrations.authoring import as_document, require_author
from orchestrations.editing import names
from orchestrations.errors import NotFound, OrchestrationArchived
from orchestrations.models import Orchestration
from orchestrations.spec.documents import Json, oversize
from orchestrations.spec.scenario import MAX_SCENARIOS, Scenario
from orchestrations.tenancy import audit
from orchestrations.tenancy.access import Caller


class ScenarioNotFound(NotFound):
    code = "scenario_not_found"


def all_of(row: Orchestration) -> QuerySet[StoredScenario]:
    return StoredScenario.objects.filter(orchestration=row, user=None).order_by("scenario_id")


def portable(row: Orchestration) -> dict[str, Scenario]:
    """Gives those that may be copied. One that is tied to a case stays where erasing that case reaches it."""
    return {stored.scenario_id: stored.scenario for stored in all_of(row).filter(case=None)}


def get(row: Orchestration, scenario_id: str) -> StoredScenario:
    if (found := all_of(row).filter(scenario_id=scenario_id).first()) is None:
        raise ScenarioNotFound(f"There is no scenario `{scenario_id}`.")
    return found


def own(row: Orchestration, user_pk: int) -> QuerySet[StoredScenario]:
    return StoredScenario.objects.filter(orchestration=row, user=user_pk)


@transaction.atomic
def change_own(row: Orchestration, user_pk: int, usual: Scenario, change: Callable[[Scenario], Scenario]) -> None:
    stored, _ = StoredScenario.objects.select_for_update().get_or_create(
        orchestration=row, user_id=user_pk, defaults={"document": _text(usual)}
    )
    save(stored, change(stored.scenario))


def locked(caller: Caller, row: Orchestration) -> Orchestration:
    """Takes the lock that publishing takes, so that a publish meets the scenarios as they are."""
    require_author(caller)
    row = library.get(caller.workspace, row.slug, lock=True)
    if row.archived:
        raise OrchestrationArchived(f"`{row.slug}` is archived, so it can no longer be changed.")
    return row


@transaction.atomic
def add(caller: Caller, row: Orchestration, wanted_id: str, scenario: Scenario, **columns: object) -> StoredScenario:
    """Adds a scenario, under another id if that one is taken."""
    taken = set(all_of(locked(caller, row)).values_list("scenario_id", flat=True))
    if len(taken) >= MAX_SCENARIOS:
        raise InvalidRequest(f"An orchestration has at most {MAX_SCENARIOS} scenarios.")
    scenario_id = names.unused(wanted_id, taken, "-")
    return StoredScenario.objects.create(
        orchestration=row, scenario_id=scenario_id, document=_text(scenario), **columns
    )


@transaction.atomic
def change(caller: Caller, row: Orchestration, scenario_id: str, edit: Callable[[Scenario], Scenario]) -> None:
    stored = get(locked(caller, row), scenario_id)
    before = stored.scenario
    save(stored, edit(before))
    if stored.scenario.expect != before.expect:
        _audit(caller, stored, "Changed what is expected in")


def save(stored: StoredScenario, scenario: Scenario) -> None:
    """Updates the row, and so never brings back one that an erasure has just taken."""
    stored.document = _text(scenario)
    StoredScenario.objects.filter(pk=stored.pk).update(document=stored.document)


@transaction.atomic
def delete(caller: Caller, row: Orchestration, scenario_id: str) -> None:
    stored = get(locked(caller, row), scenario_id)
    _audit(caller, stored, "Deleted")
    stored.delete()


@transaction.atomic
def untie(caller: Caller, row: Orchestration, scenario_id: str) -> None:
    """Lets a scenario outlive the case that it was made from, on an admin's word that it holds nothing personal."""
    stored = get(locked(caller, row), scenario_id)
    if stored.case_id and all_of(row).filter(pk=stored.pk).update(case=None, untied_from=stored.case_id):
        _audit(caller, stored, "Untied from its case")


def _audit(caller: Caller, stored: StoredScenario, did: str) -> None:
    row = stored.orchestration
    audit.record(
        caller.workspace, caller.actor.name, f"{did} the scenario {stored.scenario_id} of “{row.name or row.slug}”"
    )


def _text(scenario: Scenario) -> str:
    if problem := oversize("The scenario", scenario.written(), limits.BODY_BYTES):
        raise InvalidRequest(problem)
    return as_document(scenario.written())


@transaction.atomic
def add_bundle(caller: Caller, bundle: bundles.Bundle, *, only_once: bool = False) -> bundles.Imported:
    """Adds a bundle with those of its scenarios whose ids are new to the orchestration."""
    added = bundles.add(caller, bundle, only_once=only_once)
    if (row := added.orchestration) is None:
        return added
    present = set(all_of(row).values_list("scenario_id", flat=True))
    new = {name: scenario for name, scenario in bundle.scenarios.items() if name not in present}
    for scenario_id, scenario in new.items():
        add(caller, row, scenario_id, _with_workflows_renamed(scenario, added.renamed))
    return bundles.Imported(row, added.workflow_ids, added.renamed, added.is_new or bool(new))


def _with_workflows_renamed(scenario: Scenario, renamed: Mapping[str, str]) -> Scenario:
    def now(name: str) -> str:
        old = max((old for old in renamed if name.startswith(f"{old}.")), key=len, default=None)
        return name if old is None else renamed[old] + name.removeprefix(old)

    document: Json = scenario.written()
    for holder in (document, *document.get("script", ())):
        if "stand_ins" in holder:
            holder["stand_ins"] = {now(name): answer for name, answer in holder["stand_ins"].items()}
    for field in {"must_act", "must_not_act"} & document.get("expect", {}).keys():
        document["expect"][field] = [now(name) for name in document["expect"][field]]
    return Scenario.read(document)
