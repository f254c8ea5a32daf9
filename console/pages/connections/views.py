from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from console.accounts.guard import PageRequest, signed_in
from console.pages.connections.forms import ConnectionForm, dollars
from console.pages.phrases import plain
from console.pages.responses import done, page_or_partial, refused
from goals import egress
from goals.queries import outages
from goals.workers.effects import try_connection
from orchestrations.tenancy import connections
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.connections import InvalidConnection
from orchestrations.tenancy.models import Connection

KINDS = {
    "model": {"label": "Model", "icon": "bot"},
    "http": {"label": "HTTP service", "icon": "globe"},
    "mcp": {"label": "MCP server", "icon": "wrench"},
}
CHECKS = {"tools": "Tool calls", "schema": "Structured output", "dialect": "Dialect"}


@signed_in(Role.ADMIN)
def index(request: PageRequest) -> HttpResponse:
    down = {outage.gate.service for outage in outages.in_workspace(request.caller.workspace)}
    rows = [
        {"connection": row, "kind": KINDS[row.kind], "prices": _prices(row), "is_down": row.name in down}
        for row in connections.all_of(request.caller)
    ]
    return page_or_partial(request, "connections/index.html", "list", {"rows": rows, "kinds": KINDS})


def _prices(row: Connection) -> str:
    price_in, price_out = row.input_micro_usd_per_million, row.output_micro_usd_per_million
    if price_in is None or price_out is None:
        return "Prices not stated"
    return f"${dollars(price_in)} in, ${dollars(price_out)} out per million tokens"


@signed_in(Role.ADMIN)
def add(request: PageRequest, kind: str) -> HttpResponse:
    if kind not in KINDS:
        raise Http404
    is_first_model = kind == Connection.Kind.MODEL and not connections.names(request.caller.workspace, kind)
    return _form(request, Connection(kind=kind, is_default=is_first_model))


@signed_in(Role.ADMIN)
def edit(request: PageRequest, name: str) -> HttpResponse:
    return _form(request, connections.get(request.caller, name))


def _form(request: PageRequest, row: Connection) -> HttpResponse:
    """Shows or saves a connection's form.

    A refusal is a sentence and the form is not drawn again, so a typed secret is neither lost nor sent back.
    """
    if request.method != "POST":
        title = f"Edit {row.name}" if row.pk else f"New connection: {KINDS[row.kind]['label']}"
        return render(request, "connections/form.html", {"form": ConnectionForm(row), "title": title})
    form = ConnectionForm(row, request.POST)
    if not form.is_valid():
        return refused(" ".join(form.sentence(field, errors[0]) for field, errors in form.errors.items()), 422)
    try:
        if row.pk:
            connections.change(request.caller, row.name, form.changes())
        else:
            connections.create(request.caller, form.new())
    except ValidationError as error:
        fault = error.errors()[0]
        return refused(form.sentence(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")), 422)
    except InvalidConnection as error:
        return refused(form.sentence(error.field, plain(error.problem)), 422)
    try:
        egress.check(form.cleaned_data["url"])
    except egress.Refused as refusal:
        return done(f"Connection saved, but it cannot be called yet. {refusal}", "warning")
    if row.kind != Connection.Kind.MCP:
        return done("Connection saved")
    verdict = try_connection(request.caller, row.name or form.cleaned_data["name"])  # so that the Studio has its tools
    return done(f"Connection saved. {verdict.detail if verdict.ok else 'Its tools could not be listed: press Test.'}")


@require_POST
@signed_in(Role.ADMIN)
def delete(request: PageRequest, name: str) -> HttpResponse:
    connections.delete(request.caller, name)
    return done("Connection deleted")


@require_POST
@signed_in(Role.ADMIN)
def test(request: PageRequest, name: str) -> HttpResponse:
    verdict = try_connection(request.caller, name)
    checks = [(CHECKS[check.name], check.ok, plain(check.detail)) for check in verdict.checks]
    context = {"verdict": verdict, "summary": plain(verdict.detail), "name": name, "checks": checks}
    return render(request, "connections/verdict.html", context)
