"""Choosing the queue's filter, and keeping it as a tab."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.utils.html import format_html_join
from django_htmx.http import HttpResponseClientRedirect

from console.accounts.guard import PageRequest, signed_in
from console.pages.cases.listing import Listing
from console.pages.cases.updates import TagsField
from console.pages.forms import ONE_LINE, posted, set_choices
from console.pages.phrases import COUNT_SHOWN, capped, words
from console.pages.responses import done, form_dialog
from console.pages.templatetags import ui
from console.server.sharing import shared
from goals.desk import tabs
from goals.kernel.refusals import InvalidRequest
from goals.models import SavedTab
from goals.queries import queue as cases
from goals.queries.filters import NOBODY
from goals.store import labels
from goals.store.labels import FIELD
from orchestrations import library, limits
from orchestrations.spec.case_policy import PRIORITIES
from orchestrations.spec.updates import SCORES
from orchestrations.tenancy import members
from orchestrations.tenancy.access import Caller

_AS_THEY_ARE = "(several)"  # the choice that keeps several values of one name, which only an address can give


@dataclass(frozen=True)
class Chip:
    name: str
    value: str
    url_without: str


def chips(caller: Caller, listing: Listing) -> list[Chip]:
    def shown(name: str, value: str) -> str:
        if name == "orchestration":
            return library.all_of(caller.workspace).filter(slug=value).values_list("name", flat=True).first() or value
        if name == "team":
            return members.present_name(caller.workspace.pk, value)
        if (name, value) == ("assignee", NOBODY):
            return "Nobody"
        return words(value) if name in ("priority", "rating") else value

    return [
        Chip(words(one.name.removeprefix(FIELD)), shown(*one), listing.without(one).url) for one in listing.conditions
    ]


class _Suggesting(forms.TextInput):
    def __init__(self, suggestions: Iterable[str]) -> None:
        super().__init__({"list": "suggestions", "autocomplete": "off"})
        self.suggestions = suggestions

    def render(self, *arguments: Any, **options: Any) -> Any:
        offered = render_to_string("cases/tag_offers.html", {"id": "suggestions", "tags": self.suggestions})
        return super().render(*arguments, **options) + offered


class FilterForm(forms.Form):
    tag = TagsField(label="Tags", help_text="All of these, with commas.")
    priority = forms.ChoiceField(required=False)
    assignee = forms.ChoiceField(required=False)
    team = forms.ChoiceField(required=False)
    orchestration = forms.ChoiceField(required=False)
    rating = forms.ChoiceField(required=False)
    field = forms.CharField(label="Another field", max_length=limits.KEY_CHARS, required=False)
    value = forms.CharField(label="Its value", max_length=limits.LINE_CHARS, required=False)

    def __init__(self, data: QueryDict | None, caller: Caller, listing: Listing) -> None:
        super().__init__(data, initial={"tag": ", ".join(_values(listing, "tag"))}, label_suffix="")
        self.listing, workspace = listing, caller.workspace
        self.fields["tag"].widget = _Suggesting(labels.tags_in_use(workspace.pk))
        if not any(one.name.startswith(FIELD) for one in listing.conditions):
            self.fields["field"].label = "Field"
        offers: dict[str, dict[str, str]] = {
            "priority": {level: words(level) for level in PRIORITIES[::-1]},
            "assignee": {name: name for name in members.assignable(workspace)} | {NOBODY: "Nobody"},
            "team": {name: name for name in members.team_names(workspace)},
            "orchestration": cases.desks(caller),
            "rating": {score: words(score) for score in SCORES},
        }
        for name, offered in offers.items():
            held = _values(listing, name)
            self.initial[name] = chosen = _AS_THEY_ARE if len(held) > 1 else "".join(held)
            present = {chosen: offered.get(chosen, " or ".join(held))} if held else {}
            set_choices(self, name, ({"": "Any"} | offered | present).items())
        for field in self.fields.values():  # all are optional, so none says so
            field.looks_required = True  # type: ignore[attr-defined]

    def clean(self) -> None:
        if bool(self.cleaned_data.get("field")) != bool(self.cleaned_data.get("value")) and not self.errors:
            self.add_error("value", "Give both the field's name and its value.")

    def chosen(self) -> Listing:
        given, query = dict(self.cleaned_data), QueryDict(self.listing.query, mutable=True)
        field, value = given.pop("field"), given.pop("value")
        query.setlist("tag", given.pop("tag"))
        query.appendlist(FIELD + field, value)
        for name, choice in given.items():
            if choice != _AS_THEY_ARE:
                query[name] = choice
        return Listing.at(query)


def _values(listing: Listing, name: str) -> list[str]:
    return [one.value for one in listing.conditions if one.name == name]


@signed_in()
def choose(request: PageRequest) -> HttpResponse:
    form = FilterForm(posted(request), request.caller, Listing.at(request.GET))
    if not form.is_valid():
        return form_dialog(request, form, "Filter the queue", "Show the cases")
    listing = form.chosen()
    listing.selection(request.caller)  # which refuses one with too many conditions
    return HttpResponseClientRedirect(listing.url)


class TabForm(forms.Form):
    name = forms.CharField(max_length=tabs.NAME_CHARS, validators=[ONE_LINE])
    for_everyone = forms.BooleanField(label="Show it to everyone in this workspace", required=False)


@signed_in()
def save_tab(request: PageRequest) -> HttpResponse:
    caller, listing, form = request.caller, Listing.at(request.GET), TabForm(posted(request))
    listing.selection(caller)
    if not (tabs.may_share(caller) or form.is_bound):
        del form.fields["for_everyone"]
    if form.is_valid():
        try:
            tabs.save(caller, request.member.pk, query=listing.query, **form.cleaned_data)
            return done("Tab added")
        except InvalidRequest as refusal:
            form.add_error("name", refusal.detail)
    return form_dialog(request, form, "Save as a tab", "Save")


@signed_in()
def remove_tab(request: PageRequest, tab_id: int) -> HttpResponse:
    tab = tabs.find(request.caller, request.member.pk, tab_id)
    if request.method != "POST":
        lead = f"“{tab.name}” leaves {'your' if tab.owner_id else 'everyone’s'} queue. No case changes."
        return form_dialog(request, forms.Form(), "Remove this tab?", "Remove", lead, danger=True)
    tabs.remove(request.caller, tab)
    return done("Tab removed")


def tab_links(caller: Caller, saved: list[SavedTab], current: SavedTab | None) -> str:
    counts = [count(caller, Listing.at(QueryDict(tab.query))) for tab in saved]
    links = [ui.tab(tab.name, f"?{tab.query}", tab == current, shown) for tab, shown in zip(saved, counts, strict=True)]
    return format_html_join("", "{}", zip(links))


def count(caller: Caller, listing: Listing) -> str:
    """Words the count for a listing's tab. Searches and closed cases have none."""
    if listing.typed or listing.tab.view == "closed":
        return ""
    whose = caller.actor.name if listing.tab.view == "mine" else None
    return shared(
        ("queue count", caller.workspace.pk, listing, whose),
        lambda: capped(cases.count(caller, listing.selection(caller), COUNT_SHOWN + 1)),
    )
