"""The services that steps call. Only admins see them, and nobody sees a secret."""

import json
from dataclasses import asdict

from django.http import HttpResponse
from ninja import Router

from console.api.http import ApiRequest, answer
from goals.workers.effects import try_connection
from orchestrations.spec.documents import Json
from orchestrations.tenancy import connections
from orchestrations.tenancy.connections import MODEL_FIELDS, PRICE_FIELDS, Changes, NewConnection
from orchestrations.tenancy.models import Connection

router = Router()


@router.post("")
def create_connection(request: ApiRequest, body: NewConnection) -> HttpResponse:
    """Answers 201 `{connection}`. Prices are millionths of a dollar for a million tokens."""
    return answer({"connection": _record(connections.create(request.auth, body))}, 201)


@router.get("")
def list_connections(request: ApiRequest) -> HttpResponse:
    """Answers `{connections, count}`."""
    found = [_record(row) for row in connections.all_of(request.auth)]
    return answer({"connections": found, "count": len(found)})


@router.get("/{name}")
def get_connection(request: ApiRequest, name: str) -> HttpResponse:
    """Answers `{connection}`, with `has_secret` in place of the secret."""
    return answer({"connection": _record(connections.get(request.auth, name))})


@router.patch("/{name}")
def change_connection(request: ApiRequest, name: str, body: Changes) -> HttpResponse:
    """Changes the fields that are given. A `url` with another host, port or scheme needs the `secret` again."""
    return answer({"connection": _record(connections.change(request.auth, name, body))})


@router.delete("/{name}")
def delete_connection(request: ApiRequest, name: str) -> HttpResponse:
    """Deletes a connection. Steps that name it fail until there is one of that name again."""
    connections.delete(request.auth, name)
    return answer({"ok": True, "deleted": True, "name": name})


@router.post("/{name}/test")
def test_connection(request: ApiRequest, name: str) -> HttpResponse:
    """Answers `{ok, detail, tools, checks}` after a GET, a few short questions to a model, or a listing of tools."""
    verdict = try_connection(request.auth, name)
    return answer(asdict(verdict) | {"tools": [tool.name for tool in verdict.tools]})


def _record(row: Connection) -> Json:
    shown = ["name", "kind", "url", "auth", "header", "max_calls_at_once", "max_calls_per_minute", "updated_at_ms"]
    record = {name: getattr(row, name) for name in shown}
    if row.kind == Connection.Kind.MODEL:
        record |= {name: getattr(row, name) for name in MODEL_FIELDS}
        record |= {name: record[name] or 0 for name in PRICE_FIELDS}
        record |= {"has_prices": row.has_prices, "extra_body": json.loads(row.extra_body)}
    return {**record, "has_secret": bool(row.sealed_secret)}
