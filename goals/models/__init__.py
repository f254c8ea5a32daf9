"""The tables. A goal's events are the truth; its state, index columns and due rows are all folded from them.

Rows that belong to a goal or a case are written only under its lock, by `goals.store`. They carry no foreign key
constraint, whose check would cost each command a look-up per row.
"""

from goals.models.cases import Attachment, Case, Memory, Message, SearchText
from goals.models.customers import Customer
from goals.models.finding import Label, SavedTab
from goals.models.goals import (
    NO_GOAL,
    BellItem,
    Due,
    Event,
    Gate,
    Goal,
    Notification,
    Occasion,
    Receipt,
    Record,
    RefreshedFormat,
    Snapshot,
    Value,
)
from goals.models.saved_replies import SavedReply
from goals.models.tallies import CountedGoal, GoalTerms, Tally

__all__ = [
    "NO_GOAL",
    "Attachment",
    "BellItem",
    "Case",
    "CountedGoal",
    "Customer",
    "Due",
    "Event",
    "Gate",
    "Goal",
    "GoalTerms",
    "Label",
    "Memory",
    "Message",
    "Notification",
    "Occasion",
    "Receipt",
    "Record",
    "RefreshedFormat",
    "SavedReply",
    "SavedTab",
    "SearchText",
    "Snapshot",
    "Tally",
    "Value",
]
