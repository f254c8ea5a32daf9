"""Names what can be waited on through `goals.live`."""


def crew(queue: str) -> str:
    return f"crew:{queue}"


def goal(goal_id: str) -> str:
    return f"goal:{goal_id}"


def queue(workspace_pk: int, name: str) -> str:
    return f"queue:{workspace_pk}:{name}"


def workspace(workspace_pk: int) -> str:
    return f"workspace:{workspace_pk}"
