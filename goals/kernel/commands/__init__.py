"""What can be asked of a goal, and by whom."""

# ruff: noqa: F401
# mypy: implicit-reexport

from goals.kernel.commands.base import APPLIED, REOPENS, Command, IdempotencyKey, Outcome, Receipt, key_owner
from goals.kernel.commands.cases import (
    AboutReply,
    ClaimReply,
    ConfirmReply,
    CountDraft,
    DeferReply,
    Drop,
    FailReply,
    GoAhead,
    OpenCase,
    Receive,
    Redact,
    ResendReply,
    Update,
)
from goals.kernel.commands.goals import (
    Act,
    Cancel,
    ChildEnded,
    ChildReached,
    Complete,
    DecideApproval,
    DecideHandoff,
    DeliverWebhook,
    ExtendBudget,
    Intervene,
    Offering,
    ParentTold,
    Pause,
    ResolveWait,
    Resume,
    Start,
    TakeEdge,
    Tick,
    Transition,
    Upgrade,
)
from goals.kernel.commands.history import Import
from goals.kernel.commands.merges import AbsorbDuplicate, AdmitDuplicate, AnsweredInDuplicate, ConfirmCarried, UndoMerge
from goals.kernel.commands.runs import (
    ClaimJob,
    Compensate,
    CompleteJob,
    DecideEffect,
    FailJob,
    JobCommand,
    LoseJob,
    PassStep,
    RecordProgress,
    RenewLease,
    RepairStep,
    RequeueStep,
    RetrySteps,
)
