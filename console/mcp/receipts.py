"""Idempotency keys for the tools whose routes have none, and whose subject is not one goal."""

from collections.abc import Callable

from django.db import transaction

from goals.models import Receipt
from orchestrations.authoring import as_document
from orchestrations.errors import Conflict
from orchestrations.spec import documents
from orchestrations.spec.documents import Json
from orchestrations.tenancy.models import Workspace


@transaction.atomic
def once(
    workspace: Workspace, tool: str, key: Json, content: Json, reused: type[Conflict], act: Callable[[], Json]
) -> Json:
    """Acts under a new key, and returns what that first call returned. A refusal rolls the key back with it."""
    digest = documents.digest(content)
    # Of two calls at once, the second waits here on the unique index until the first has committed.
    receipt, is_new = Receipt.objects.get_or_create(
        owner=f"workspace-{workspace.pk}", route=f"mcp/{tool}", key=documents.digest(key)
    )
    if is_new:
        receipt.body = as_document({"content": digest, "result": act()})
        receipt.save()
    kept = documents.parse(receipt.body)
    if kept["content"] != digest:
        raise reused("This `idempotency_key` has been used with other content.")
    return kept["result"]
