"""A workspace's connections. A secret can be set and used, and never read back."""

import json
from typing import Annotated, Any, Literal, NamedTuple

import httpx
from django.db import transaction
from pydantic import Field

from orchestrations import errors, limits
from orchestrations.authoring import next_stamp_ms
from orchestrations.spec.documents import Json, oversize
from orchestrations.spec.headers import header_problem
from orchestrations.spec.shapes import Id, Shape, Word
from orchestrations.tenancy import audit, vault
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import Role
from orchestrations.tenancy.models import CONTEXT_TOKENS, Connection, Workspace

# A shorter secret could not be told from ordinary words when it is taken out of answers.
SECRET_MIN_CHARS = 8
MICRO_PER_USD = 10**6
HIGHEST_PRICE_USD = 100_000
LEAST_CONTEXT_TOKENS, MOST_CONTEXT_TOKENS = 500, 10_000_000
MOST_OUTPUT_TOKENS = 10_000_000
MOST_CALLS = 60_000
EXTRA_BODY_BYTES = 8 * limits.KIB
# Steps write these themselves, or could not read the answer.
OWN_BODY_FIELDS = {
    *("model", "messages", "tools", "tool_choice", "response_format", "stream", "n"),
    *("max_tokens", "max_completion_tokens"),
}

CallLimit = Annotated[int, Field(ge=1, le=MOST_CALLS)]
Price = Annotated[int, Field(ge=0, le=HIGHEST_PRICE_USD * MICRO_PER_USD)]


class ConnectionNotFound(errors.NotFound):
    code = "connection_not_found"


class ConnectionExists(errors.Conflict):
    code = "connection_conflict"


class InvalidConnection(errors.InvalidDefinition):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}`: {problem}")
        self.field, self.problem = field, problem


class Changes(Shape):
    """Describes an edit to a connection. What is left out stays as it is, and an empty `secret` removes the secret."""

    url: Annotated[str, Field(max_length=limits.REFERENCE_CHARS)] = ""
    secret: Annotated[str, Field(max_length=2 * limits.REFERENCE_CHARS, repr=False)] = ""
    auth: Literal["bearer", "header", "basic"] = "bearer"
    header: Word = ""
    max_calls_at_once: CallLimit | None = None
    max_calls_per_minute: CallLimit | None = None
    model: Word = ""
    is_default: bool = False
    max_output_tokens: Annotated[int, Field(ge=1, le=MOST_OUTPUT_TOKENS)] | None = None
    context_tokens: Annotated[int, Field(ge=LEAST_CONTEXT_TOKENS, le=MOST_CONTEXT_TOKENS)] = CONTEXT_TOKENS
    sees_images: bool = False
    dialect: Literal["", "common", "openai", "deepseek", "plain"] = ""
    extra_body: dict[str, Any] = {}
    input_micro_usd_per_million: Price | None = None
    output_micro_usd_per_million: Price | None = None
    cached_input_micro_usd_per_million: Price | None = None


class NewConnection(Changes):
    name: Id
    kind: Literal["http", "model", "mcp"]


PRICE_FIELDS = ("input_micro_usd_per_million", "output_micro_usd_per_million")
MODEL_FIELDS = (
    *("model", "is_default", "max_output_tokens", "context_tokens", "sees_images", "dialect", "extra_body"),
    *(*PRICE_FIELDS, "cached_input_micro_usd_per_million"),
)


def names(workspace: Workspace, kind: str) -> list[str]:
    """Lists the connections that a step can choose from. `kind` is `http`, `model` or `mcp`."""
    return list(Connection.objects.of(workspace).filter(kind=kind).order_by("name").values_list("name", flat=True))


def has_default_model(workspace_pk: int) -> bool:
    return Connection.objects.filter(workspace_id=workspace_pk, is_default=True).exists()


def for_steps(workspace_pk: int) -> list[Connection]:
    return list(Connection.objects.filter(workspace_id=workspace_pk))


class KnownTool(NamedTuple):
    name: str
    about: str
    is_read_only: bool
    arguments: list[str]


def known_tools(workspace: Workspace) -> dict[str, KnownTool]:
    """Lists what the MCP servers offered when they were last tested, by `connection/tool`."""
    servers = Connection.objects.of(workspace).order_by("name").values_list("name", "known_tools")
    return {f"{name}/{tool[0]}": KnownTool(*tool) for name, tools in servers for tool in json.loads(tools)}


def note_tools(server: Connection, tools: list[KnownTool]) -> None:
    Connection.objects.filter(pk=server.pk, url=server.url).update(known_tools=json.dumps(tools))


def ask_for_prices(model: Connection) -> str:
    return (
        f"The model `{model.name}` has no prices, so what it costs cannot be counted. "
        "An admin can state both, even as 0, under Settings, Connections."
    )


def all_of(caller: Caller) -> list[Connection]:
    _require_admin(caller)
    return list(Connection.objects.of(caller.workspace).order_by("name"))


def get(caller: Caller, name: str) -> Connection:
    _require_admin(caller)
    if found := Connection.objects.of(caller.workspace).filter(name=name).first():
        return found
    raise ConnectionNotFound(f"There is no connection `{name}`.")


@transaction.atomic
def create(caller: Caller, new: NewConnection) -> Connection:
    _lock(caller)
    if Connection.objects.of(caller.workspace).filter(name=new.name).exists():
        raise ConnectionExists(f"There is already a connection `{new.name}`.")
    audit.record(caller.workspace, caller.actor.name, f"Added the connection “{new.name}”")
    return _save(Connection(workspace=caller.workspace, name=new.name, kind=new.kind), new)


@transaction.atomic
def change(caller: Caller, name: str, changes: Changes) -> Connection:
    _lock(caller)
    row = _save(get(caller, name), changes)
    also = ", and its secret" if "secret" in changes.model_fields_set else ""
    audit.record(caller.workspace, caller.actor.name, f"Changed the connection “{name}”{also}")
    return row


@transaction.atomic
def delete(caller: Caller, name: str) -> None:
    _lock(caller)
    get(caller, name).delete()
    audit.record(caller.workspace, caller.actor.name, f"Deleted the connection “{name}”")


def origin(url: str) -> tuple[str, str, int | None] | None:
    """Reads a URL's scheme, host and port as a request would, or returns None for what is not a web address."""
    try:
        parsed = httpx.URL(url)
        usable = parsed.scheme in ("http", "https") and parsed.host and not parsed.userinfo
    except (httpx.InvalidURL, ValueError):
        return None
    return (parsed.scheme, parsed.host, parsed.port) if usable else None


def confidential_part(auth: str, secret: str) -> str:
    """Picks the password out of `user:password`, or the key that some services put before nothing or an `X`."""
    user, _, password = secret.partition(":")
    return secret if auth != "basic" else password if len(password) > 1 else user


def _require_admin(caller: Caller) -> None:
    if not caller.actor.at_least(Role.ADMIN):
        raise errors.AuthoringForbidden("Only an admin can see or change connections.")


def _lock(caller: Caller) -> None:
    """Makes changes take turns, so that a new address never meets a secret that was entered for the old one."""
    _require_admin(caller)
    caller.workspace.lock()


def _save(row: Connection, changes: Changes) -> Connection:
    given = changes.model_dump(include=changes.model_fields_set & Changes.model_fields.keys())
    if row.kind != Connection.Kind.MODEL and (misplaced := [name for name in MODEL_FIELDS if given.get(name)]):
        raise InvalidConnection(misplaced[0], "Only a model has this.")
    if "extra_body" in given:
        given["extra_body"] = _checked_extra_body(given["extra_body"])
    secret, earlier_origin = given.pop("secret", None), origin(row.url)
    for name, value in given.items():
        setattr(row, name, value.strip() if isinstance(value, str) else value)
    _check(row)
    if secret is not None:
        row.sealed_secret = vault.seal(_checked_secret(row.auth, secret.strip()))
    elif row.sealed_secret and origin(row.url) != earlier_origin:
        raise InvalidConnection("secret", "The address has another host, port or scheme, so enter the secret again.")
    if row.is_default:
        Connection.objects.of(row.workspace).filter(is_default=True).update(is_default=False)
    row.updated_at_ms = next_stamp_ms(row.updated_at_ms)
    row.save()
    return row


def _check(row: Connection) -> None:
    if origin(row.url) is None or "#" in row.url or " " in row.url:
        raise InvalidConnection("url", "Give an address like https://api.example.com/v1, with no password in it.")
    if row.auth == "header" and (problem := header_problem(row.header) if row.header else "Name the header."):
        raise InvalidConnection("header", problem)
    if row.kind == Connection.Kind.MODEL and not row.model:
        raise InvalidConnection("model", "Name the model, as its provider spells it.")


def _checked_extra_body(fields: dict[str, Json]) -> str:
    if own := fields.keys() & OWN_BODY_FIELDS:
        raise InvalidConnection("extra_body", f"Outlast sets `{min(own)}` itself.")
    if problem := oversize("It", fields, EXTRA_BODY_BYTES):
        raise InvalidConnection("extra_body", problem)
    return json.dumps(fields, ensure_ascii=False)


def _checked_secret(auth: str, secret: str) -> str:
    if not secret:
        return ""
    if not secret.isprintable():
        raise InvalidConnection("secret", "It holds a line break or another invisible character.")
    if auth == "basic" and ":" not in secret:
        raise InvalidConnection("secret", "Write it as user:password.")
    if auth == "bearer" and secret.lower().startswith("bearer "):
        secret = secret[len("bearer ") :].strip()
    if len(confidential_part(auth, secret)) < SECRET_MIN_CHARS:
        raise InvalidConnection("secret", f"It needs {SECRET_MIN_CHARS} characters or more. Leave it empty for none.")
    return secret
