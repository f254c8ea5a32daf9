"""What has happened in the demo workspace. Everyone in it is made up."""

from dataclasses import dataclass

from console.examples.stage import Goal, Story, Ticket
from goals import engine
from goals.desk import customers
from goals.kernel import commands as c
from orchestrations.spec import updates as u
from orchestrations.tenancy.access import Caller
from orchestrations.tenancy.actor import CUSTOMER


@dataclass(frozen=True)
class Cast:
    you: Caller
    alice: Caller
    bob: Caller
    shop: Caller  # the service that sends what customers write
    billing: Caller  # the service that pays refunds

    def ticket(self, number: int, name: str, subject: str) -> Ticket:
        return Ticket(self.shop, f"ticket-{number}", name, f"{name.split()[0].lower()}@example.com", subject)


def a_burst(cast: Cast) -> Story:
    ticket = cast.ticket(1001, "Carol Nyberg", "Jacket from order 5521")
    yield "52 min"
    ticket.says("I would like a refund for order 5521.")
    yield "2 s"
    ticket.says("Sorry, I mean an exchange: it is the wrong size.")
    yield "2 s"
    ticket.says("An L, please.")


def a_refund_to_approve(cast: Cast) -> Story:
    ticket = cast.ticket(1002, "Dave Okafor", "Charged twice for order 7740")
    yield "34 min"
    statement = ("statement.csv", "text/csv", b"order,amount\n7740,249.00\n7740,249.00\n")
    text = "Hello,\nI was charged twice for order 7740, €249 each time. My statement is attached."
    ticket.says(text, statement, amount_eur=249)
    yield "6 min"
    ticket.update(cast.alice, u.SetDetails(fields={"order": "7740"}))
    ticket.update(cast.alice, u.Tag(add=["billing"]))
    ticket.update(cast.alice, u.Assign(assignee=cast.you.actor.name))
    yield "2 min"
    ticket.update(cast.alice, u.Note(text="Both charges are in the billing system. Safe to refund the second."))


def a_clock_at_risk(cast: Cast) -> Story:
    ticket = cast.ticket(1003, "Erin Jónsdóttir", "Shipping to Iceland")
    yield "3 h 46 min"
    ticket.says("Do you ship to Iceland? I need twelve of the blue tents in Reykjavík by the end of the month.")
    yield "20 min"
    ticket.update(cast.bob, u.Assign(assignee=cast.you.actor.name))


def a_breach(cast: Cast) -> Story:
    ticket = cast.ticket(1004, "Frank Moreau", "Checkout fails for our whole team")
    yield "48 min"
    ticket.says("Nobody on our team account can pay: checkout ends in error 502. We have an order to place today.")
    yield "3 min"
    ticket.update(cast.bob, u.Tag(add=["billing", "outage"]))
    ticket.update(cast.bob, u.AssignTeam(team="tier-2"))
    known = customers.Changes(fields={"plan": "Business", "seats": 40}, notes="Orders for a chain of climbing gyms.")
    customers.save(cast.bob, ticket.address, known)
    yield "35 min"
    ticket.says("Any news? It still fails.")


def a_failed_step(cast: Cast) -> Story:
    ticket = cast.ticket(1005, "Grace Lin", "Lamp arrived broken")
    yield "1 h 40 min"
    ticket.says("The lamp from order 6310 arrived in pieces. I would like my money back.", amount_eur=89)
    yield "11 min"
    ticket.update(cast.bob, u.Assign(assignee=cast.bob.actor.name))
    ticket.update(cast.bob, u.Tag(add=["damaged"]))
    ticket.decide(cast.bob, "approve", "Damaged in transit")
    for gap in ("2 s", "5 s", "10 s"):
        yield gap
        ticket.work(cast.billing, c.FailJob, "The payment provider answered 503: down for maintenance.")


def a_change_of_mind(cast: Cast) -> Story:
    ticket = cast.ticket(1006, "Heidi Brunner", "Boots from order 4417")
    yield "1 h 10 min"
    ticket.says("These boots pinch. Please refund order 4417.", amount_eur=140)
    yield "25 min"
    ticket.says("On second thought, could I exchange them for a 39 instead?")
    yield "1 min"
    ticket.says("Thanks!")


def a_withdrawal(cast: Cast) -> Story:
    ticket = cast.ticket(1007, "Ivan Petrov", "Return of a rucksack")
    yield "1 d 3 h"
    ticket.says("The rucksack is too small. Can I have a refund?", amount_eur=45)
    yield "3 s"
    ticket.says("Never mind, my daughter wants it.")


def an_uncertain_payment(cast: Cast) -> Story:
    ticket = cast.ticket(1008, "Judy Alvarez", "Cancelled order 9034")
    yield "2 h 5 min"
    ticket.says("I cancelled order 9034 last week and am still waiting for the refund.", amount_eur=310)
    yield "14 min"
    ticket.update(cast.alice, u.Assign(assignee=cast.alice.actor.name))
    ticket.decide(cast.alice, "approve")
    yield "1 s"
    ticket.work(cast.billing, c.ClaimJob, 60_000, lease="never-reported")


def a_payment_to_make(cast: Cast) -> Story:
    ticket = cast.ticket(1009, "Niaj Rahman", "Gift card was not applied")
    yield "19 min"
    ticket.says("My €25 gift card was not applied to order 8102. Could you refund the difference?", amount_eur=25)


def a_held_payment(cast: Cast) -> Story:
    ticket = cast.ticket(1010, "Oscar Lindqvist", "Sleeping bag from order 7265")
    yield "41 min"
    ticket.says("The sleeping bag from order 7265 has not come. Please refund it.", amount_eur=180)
    yield "14 min"
    ticket.decide(cast.alice, "approve", "The carrier has lost track of it")
    yield "5 min"
    ticket.says("Cancel that, my neighbour had it all along.")


def a_draft_to_review(cast: Cast) -> Story:
    ticket = cast.ticket(1011, "Sybil Hart", "Zip of my tent")
    yield "27 min"
    ticket.says("The zip of the tent that I bought last spring has split. Is that covered by the warranty?")


def a_hand_over(cast: Cast) -> Story:
    ticket = cast.ticket(1012, "Trent Walker", "Third wrong parcel")
    yield "16 min"
    ticket.says("This is the third time that you have sent me somebody else's order. I want a real person, please.")


def a_snooze(cast: Cast) -> Story:
    ticket = cast.ticket(1013, "Victor Sousa", "Green kayak out of stock")
    yield "1 d 5 h"
    ticket.says("When will the green kayak be back in stock?")
    yield "35 min"
    ticket.update(cast.you, u.Assign(assignee=cast.you.actor.name))
    ticket.update(cast.you, u.Reply(text="I have asked the maker, and will write as soon as I know."))
    ticket.snooze(cast.you, "4 d")


def a_nudge(cast: Cast) -> Story:
    ticket = cast.ticket(998, "Walter Kimura", "Headlamp flickers")
    yield "4 d"
    ticket.says("My headlamp flickers. Is it still under warranty?")
    yield "20 min"
    ticket.send_draft(cast.bob, "A short video would help too.")


def a_week_of_silence(cast: Cast) -> Story:
    ticket = cast.ticket(989, "Dave Okafor", "Parcel for order 2711")
    yield "14 d"
    ticket.says("Where is my parcel?")


def three_weeks(cast: Cast) -> Story:
    ticket = cast.ticket(987, "Olivia Marsh", "Stove will not stay lit")
    yield "21 d"
    ticket.says("My camping stove goes out after a minute.")
    yield "2 s"
    ticket.says("It is the two-burner model.")
    yield "2 s"
    ticket.says("Bought in May, order 3318.")
    yield "50 min"
    ticket.update(cast.alice, u.Assign(assignee=cast.alice.actor.name))
    ticket.update(cast.alice, u.SetDetails(fields={"order": "3318", "under_warranty": True}))
    ticket.update(cast.alice, u.Reply(text="That sounds like the regulator. I am sending you a new one today."))
    yield "6 d 2 h"
    ticket.says("The new regulator is in, but the left burner still goes out.")
    yield "2 h 10 min"
    ticket.update(cast.alice, u.Note(text="Third report for this batch. I have asked the workshop to look at it."))
    ticket.update(cast.alice, u.Reply(text="I am sorry. Please send it in: our workshop will repair it for free."))
    ticket.snooze(cast.alice, "10 d")
    yield "8 d 20 h"
    ticket.says("Posted it on Monday. Has it arrived?")
    yield "1 h 30 min"
    ticket.update(cast.bob, u.Reply(text="It has. The valve is replaced, and it goes back to you tomorrow."))
    ticket.update(cast.bob, u.SetDetails(summary="Faulty valve, repaired under warranty and sent back."))
    yield "5 d 20 h"
    ticket.says("It is back and burns well. Does the repair come with a warranty of its own?")


def a_reopening(cast: Cast) -> Story:
    ticket = cast.ticket(994, "Peggy Dunn", "Cannot get into my account")
    yield "9 d"
    ticket.says("I forgot my password.")
    yield "3 h"
    ticket.update(cast.bob, u.Close(reason="Answered"))
    yield "8 d 18 h"
    ticket.says("Back again, with another question: where is my parcel?")


def a_refund_paid(cast: Cast) -> Story:
    ticket = cast.ticket(991, "Rupert Cole", "Order 2960 never came")
    yield "12 d"
    ticket.says("Order 2960 never came. I would like a refund.", amount_eur=120)
    yield "40 min"
    ticket.decide(cast.you, "approve", "Lost by the carrier")
    yield "3 s"
    ticket.work(cast.billing, c.CompleteJob, {"reference": "R-2960"})
    yield "1 d"
    ticket.says("Got it, thank you!")
    yield "25 min"
    ticket.update(cast.you, u.Reply(text="You are welcome, and sorry again for the wait.", ask_rating=True))
    ticket.update(cast.you, u.Close(reason="Refunded"))
    yield "2 h"
    rating = c.Update("rating", u.Rate(score="good", comment="Quick, and no forms to fill in."))
    engine.execute_on_case_as(CUSTOMER, cast.you.workspace.pk, "support", ticket.key, rating)


def _deliver(cast: Cast, objective: str, passes_in_round: int) -> Goal:
    started = engine.start(cast.you, "delivery", objective, objective, {"passes_in_round": passes_in_round})
    return Goal(started.view.state.goal_id)


def a_delivery_signed_off(cast: Cast) -> Story:
    yield "6 d"
    goal = _deliver(cast, "Move the invoices to the new database", 1)
    yield "5 h"
    goal.decide(cast.alice, "approve", "The totals match")


def a_replan_loop(cast: Cast) -> Story:
    yield "3 d"
    goal = _deliver(cast, "Ship the new checkout page", 2)
    yield "1 d 20 h"
    goal.decide(cast.bob, "deny", "The total is cut off on a phone")


def a_spent_budget(cast: Cast) -> Story:
    yield "5 h"
    _deliver(cast, "Make the flaky search test pass", 99)


STORIES = [
    a_burst,
    a_refund_to_approve,
    a_clock_at_risk,
    a_breach,
    a_failed_step,
    a_change_of_mind,
    a_withdrawal,
    an_uncertain_payment,
    a_payment_to_make,
    a_held_payment,
    a_draft_to_review,
    a_hand_over,
    a_snooze,
    a_nudge,
    a_week_of_silence,
    three_weeks,
    a_reopening,
    a_refund_paid,
    a_delivery_signed_off,
    a_replan_loop,
    a_spent_budget,
]
