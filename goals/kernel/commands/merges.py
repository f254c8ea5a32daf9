"""What the two cases of a merge tell each other. No caller gives these."""

from dataclasses import dataclass

from goals.kernel.case_state import Owed
from goals.kernel.commands.base import ForOperators, IdempotencyKey

ROUTE = "merges"


@dataclass(frozen=True)
class AboutMerge(ForOperators):
    addresses_case = vital = True


# To the survivor


@dataclass(frozen=True)
class AdmitDuplicate(AboutMerge):
    """Asks whether the merge may go ahead. The answer is kept under the key, so every worker gets the same."""

    key: str
    is_unwarned: bool  # the customers have come to differ since the merge was asked for

    def idempotency_key(self) -> IdempotencyKey:
        return IdempotencyKey(ROUTE, self.key, "")


@dataclass(frozen=True)
class AbsorbDuplicate(AboutMerge):
    """Follows the duplicate's first messages, once the clocks that they start are running."""

    case_id: str
    is_apart: bool
    deadlines: tuple[Owed, ...]


@dataclass(frozen=True)
class AnsweredInDuplicate(AboutMerge):
    """Says that the other customer has had a reply in their own case."""

    case_id: str
    seq: int  # of that reply


# To the duplicate


@dataclass(frozen=True)
class ConfirmCarried(AboutMerge):
    """Says what the survivor has taken."""

    key: str
    seqs: tuple[int, ...]  # of unanswered messages
    through_seq: int
    is_apart: bool


@dataclass(frozen=True)
class UndoMerge(AboutMerge):
    """Says that the survivor is gone, or has not admitted the duplicate."""

    key: str | None  # none for whichever merge stands
    why: str
    returned: tuple[int, ...] = ()  # its messages that were still waiting there
