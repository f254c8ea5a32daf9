"""What has become of a customer's message, as of any state of its case."""

from typing import Literal

from goals.kernel.attention import is_answer_coming_for
from goals.kernel.case_state import CaseState, Message
from goals.kernel.state import State
from goals.kernel.values import Frozen


class MessageStatus(Frozen):
    word: Literal["answered", "dismissed", "moved", "moving", "being_answered", "queued", "for_a_person"]
    reply_seq: int | None = None


def status_of(state: State, case: CaseState, message: Message) -> MessageStatus:
    """Says how a message stood in this state.

    A message's row says how it stands today. What the state has not seen yet is left out.
    """
    oldest = case.tally.oldest_unanswered
    was_settled = oldest is None or message.seq < oldest.seq
    if oldest is None or oldest.seq != message.seq:
        if message.answered_by is not None and message.answered_by <= case.tally.last_seq:
            return MessageStatus("answered", message.answered_by)
        dismissed_at_ms = message.dismissed_at_ms
        if message.moved_to and (dismissed_at_ms or 0) <= state.at_ms:
            return MessageStatus("moved")
        if dismissed_at_ms is not None and (
            dismissed_at_ms < state.at_ms or (dismissed_at_ms == state.at_ms and was_settled)
        ):
            return MessageStatus("dismissed")
    if was_settled:
        return MessageStatus("answered")  # by a reply that failed later
    if case.merge:
        return MessageStatus("moving")
    if message.for_person or not is_answer_coming_for(state, case, message.seq):
        return MessageStatus("for_a_person")
    untaken = case.pending.get(message.type)
    return MessageStatus("queued" if untaken and message.seq >= untaken.first_seq else "being_answered")
