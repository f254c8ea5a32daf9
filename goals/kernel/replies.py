"""Adding to a conversation, and holding back what the customer has since withdrawn."""

from typing import Literal, TypeAlias

from msgspec.structs import replace

from goals.kernel import events as e
from goals.kernel import scope
from goals.kernel.arrivals import planned_arrival
from goals.kernel.case_state import Batch, Envelope, Message
from goals.kernel.ledger import Settlement
from goals.kernel.moves import cancel_run
from goals.kernel.run_state import Run
from goals.kernel.turn import Turn
from orchestrations.spec.case_policy import MESSAGE, REPLY
from orchestrations.spec.graph import is_inbox

Overtaker: TypeAlias = Literal["customer", "reply", "takeover"]

MAX_OVERTAKEN_IN_A_ROW = 3


def record_event(turn: Turn, message: Message) -> None:
    """An event from a sender or a clock. Those that no inbox edge names are only recorded."""
    turn.ledger.messages.append(message)
    for_inbox = message.type in turn.plan.inbox_types and turn.state.ending is None
    turn.emit(e.MessageReceived(message.seq, message.type, message.author, for_inbox))


def live_batch(turn: Turn) -> Batch | None:
    batch = turn.state.case.batch if turn.state.case else None
    return batch if batch and batch.is_live else None


def overtaker(turn: Turn) -> Overtaker | None:
    """Asked just before a reply that answers, or an acting step."""
    batch = live_batch(turn)
    if batch is None or batch.committed:
        return None
    if batch.answered_by_person:
        return "reply"
    if batch.taken_over_since:
        return "takeover"
    wrote_again = turn.case.tally.last_message_seq > batch.seen_seq
    return "customer" if wrote_again and turn.case.overtaken_in_a_row < MAX_OVERTAKEN_IN_A_ROW else None


def overtake(turn: Turn, run: Run, step_id: str, by: Overtaker) -> None:
    """Cancels the run, and returns to the inbox with the batch's unanswered messages untaken again."""
    batch, plan = live_batch(turn), turn.plan
    assert batch is not None
    untaken = None
    if not batch.answered:
        newest = turn.case.pending.get(MESSAGE, batch.taken_from)
        untaken = replace(batch.taken_from, newest_at_ms=newest.newest_at_ms)
    # An upgrade since may have taken that inbox away, and the root is always one.
    inbox = plan.nodes[batch.node_id if is_inbox(plan.nodes.get(batch.node_id)) else plan.graph.root_node_id]
    cancel_run(turn, run)
    turn.emit(e.Overtaken(by, step_id, inbox.node_id, untaken))
    turn.emit(planned_arrival(turn, inbox, scope.on_edge(turn)))


def send_automatic(turn: Turn, text: str, *, interim: bool) -> bool:
    """A step's reply. It answers its batch and no other messages. Says whether it went out."""
    case, batch = turn.case, None if interim else live_batch(turn)
    if batch and (batch.answered_by_person or case.details.taken_over):
        return False
    seq, by_mail = turn.last_seq + 1, case.details.requester is not None
    turn.ledger.messages.append(Message(seq, REPLY, turn.now_ms, text=text, automatic=True))
    if batch is None or batch.answered:
        turn.emit(e.Replied(seq, "nothing", by_mail=by_mail))
    else:
        turn.ledger.settlements.append(Settlement(batch.seqs[0], batch.seqs[-1], answered_by=seq))
        turn.emit(e.Replied(seq, "batch", len(batch.seqs), _oldest_left(turn, batch), by_mail))
    return True


def _oldest_left(turn: Turn, batch: Batch) -> Envelope | None:
    tally = turn.case.tally
    if tally.oldest_unanswered and tally.oldest_unanswered.seq < batch.seqs[0]:
        return tally.oldest_unanswered
    if tally.unanswered == len(batch.seqs):
        return None
    (following,) = turn.envelopes(MESSAGE, batch.seqs[-1] + 1, 1)
    return Envelope(following.seq, following.at_ms)
