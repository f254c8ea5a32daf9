"""Changes to many of the queue's cases at once."""

import secrets

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases.updates import TagsField
from console.pages.forms import set_choices
from console.pages.phrases import counted, plain
from console.pages.responses import done, refused, refused_form
from goals import engine
from goals.kernel import commands as c
from goals.queries import case_queries
from goals.queries.filters import NOBODY
from orchestrations.errors import Refusal
from orchestrations.spec import updates as u
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.spec.documents import storable
from orchestrations.tenancy import members


class ChangesForm(forms.Form):
    priority = forms.ChoiceField(choices=[(level, level) for level in PRIORITIES], required=False)
    assignee = forms.ChoiceField(required=False, error_messages={"invalid_choice": "Nobody here has that name now."})
    team = forms.ChoiceField(required=False, error_messages={"invalid_choice": "No team has that name now."})
    add = TagsField()
    remove = TagsField()

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request.POST)
        for name, offered in (("assignee", members.assignable), ("team", members.team_names)):
            set_choices(self, name, [(one, one) for one in (NOBODY, *offered(request.caller.workspace))])

    def updates(self) -> list[u.Update]:
        given = {name: None if value == NOBODY else value for name, value in self.cleaned_data.items() if value}
        parts = {"tag": ("add", "remove"), "set": ("priority",), "assign": ("assignee",), "assign_team": ("team",)}
        asked = {kind: {name: given[name] for name in names if name in given} for kind, names in parts.items()}
        return [u.read({"type": kind, **fields}) for kind, fields in asked.items() if fields]


@require_POST
@signed_in()
def change_many(request: PageRequest) -> HttpResponse:
    caller, form = request.caller, ChangesForm(request)
    if not form.is_valid():
        return refused_form(form)
    if not (updates := form.updates()):
        return refused("Choose what to change.", 422)
    chosen = [storable(text) for text in request.POST.getlist("case")]
    views = case_queries.views(caller, case_queries.all_of(caller.workspace).filter(case_id__in=chosen))
    problems = []
    for view in views:
        command = c.Update(secrets.token_hex(16), updates[0], then=tuple(updates[1:]))
        try:
            engine.execute_on_case(caller, view.state.orchestration_id, view.case.details.key, command)
        except Refusal as refusal:
            problems.append(f"{view.case.details.key}: {plain(refusal.detail)}")
    if problems:
        return refused(f"Changed {len(views) - len(problems)} of {len(views)}. {' '.join(problems[:5])}")
    return done(f"Changed {counted(len(views), 'case')}")
