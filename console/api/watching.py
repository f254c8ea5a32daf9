"""What idle streams of the API watch, so that one look serves them all."""

from collections.abc import Callable

from django.db.models import Max

from console.api.http import ApiRequest
from console.server.sharing import Watch, Watcher, shared
from goals import models
from goals.queries.run_queries import Tail
from orchestrations.tenancy import access


def _cursors_of(goal_ids: set[str]) -> dict[str, int]:
    return dict(models.Goal.objects.filter(goal_id__in=goal_ids).values_list("goal_id", "cursor"))


_cursors, _tokens = Watcher(_cursors_of), Watcher(access.roles_of_tokens)


def goal_is_idle(request: ApiRequest, goal_id: str, sent: Callable[[], int]) -> Callable[[], bool]:
    """Makes the check that a goal has no event past the cursor `sent()`, and that the stream's token is still good."""
    cursor, token = _cursors.watch(goal_id), _token_of(request)
    return lambda: (latest := cursor.now()) is not None and latest <= sent() and token.now() is not None


def workspace_is_idle(request: ApiRequest, tail: Tail) -> Callable[[], bool]:
    """Makes the check that no goal of a workspace has changed past a tail, and that the token is still good."""
    workspace, token = request.auth.workspace, _token_of(request)

    def last_change_ms() -> int:
        return models.Goal.objects.of(workspace).aggregate(at_ms=Max("updated_at_ms"))["at_ms"] or 0

    return lambda: tail.has_passed(shared(("last change", workspace.pk), last_change_ms)) and token.now() is not None


def _token_of(request: ApiRequest) -> Watch[str, str]:
    return _tokens.watch(access.digest_of(request.headers["Authorization"].partition(" ")[2]))
