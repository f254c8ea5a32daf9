"""What validation finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Issue:
    code: str
    message: str
    node_id: str | None = None
    edge_id: str | None = None
    field: str | None = None  # of that node or edge, or else of the whole definition
