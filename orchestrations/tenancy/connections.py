"""A workspace's connections."""

from orchestrations.tenancy.models import Connection, Workspace


def names(workspace: Workspace, kind: str) -> list[str]:
    """What a step can choose from: `kind` is `http`, `model` or `mcp`."""
    return list(Connection.objects.of(workspace).filter(kind=kind).order_by("name").values_list("name", flat=True))


def has_default_model(workspace_pk: int) -> bool:
    return Connection.objects.filter(workspace_id=workspace_pk, is_default=True).exists()
