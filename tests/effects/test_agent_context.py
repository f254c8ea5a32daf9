"""What a model is shown of a case."""

import io
import json
from base64 import b64encode
from itertools import pairwise

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from goals import engine
from goals.kernel import commands as c
from goals.models import Memory
from goals.queries import case_queries
from goals.steps.turns import RESULT_DROPPED, tokens_in
from goals.store.uploads import uploads_of
from goals.workers import merges, suggestions
from orchestrations.tenancy import access
from orchestrations.tenancy.models import Membership
from tests.effects.agent_desk import FIND, LOOK_UP, agent_desk, shown
from tests.effects.helpers import connect_model, connect_tools, trouble
from tests.support.driving import ok
from tests.support.outside import calls, says

PNG = b"\x89PNG\r\n\x1a\n pixels"


@pytest.fixture
def talk(api, model, tools, run_effects):
    def open_case(spec, **connection):
        connect_model(api, model, **connection)
        connect_tools(api, tools)
        case = api.case(spec)

        def say(text, *script, **fields):
            model.script = list(script)
            case.say(text, **fields)
            run_effects()

        return case, say

    return open_case


def test_it_remembers_across_runs_and_generations_and_only_ever_adds(talk, model):
    case, say = talk(agent_desk(LOOK_UP))
    say("Where is 7?", calls(FIND), says("On its way."))
    ok(case.update("note", text="A known fraud"))
    ok(case.update("close", seen_seq=3))
    say("And now?")

    assert shown(model.asked[-1]) == [
        ("system", "Be kind."),
        ("user", "Where is 7?"),
        ("assistant", ["orders_find"]),
        ("tool", "It is done."),
        ("assistant", "On its way."),
        ("user", "And now?"),
    ]
    requests = [json.dumps(asked.json["messages"])[:-1] for asked in model.asked]
    assert all(later.startswith(earlier) for earlier, later in pairwise(requests))


def test_a_draft_is_shown_only_as_it_was_sent(talk, model):
    case, say = talk(agent_desk(review=True))
    say("One", says("Withdrawn"))
    say("Two", says("Edited"))
    ok(case.update("reply", text="Sent", seen_seq=2, draft_id=case.record()["draft"]["draft_id"]))
    say("Three")
    assert [text for _, text in shown(model.asked[-1])[1:]] == ["One", "Two", "Sent", "Three"]


def pdf(text):
    writer, file = PdfWriter(), io.BytesIO()
    page, stream = writer.add_blank_page(200, 200), StreamObject()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject({NameObject("/F"): font})})
    stream.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page[NameObject("/Contents")] = stream
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize("sees_images", [True, False])
def test_attachments_are_pictures_text_or_names(talk, model, run_effects, sees_images):
    files = [
        ("screen.png", "image/png", PNG),
        ("false.png", "image/png", b"<html>"),
        ("log.txt", "text/plain", "Fehler: Größe".encode()),
        ("shell.log", "text/plain", "Zugriff für".encode("utf-16")),
        ("excel.csv", "text/csv", "Müller;49 €".encode("cp1252")),
        ("named.csv", "text/csv; charset=windows-1252", "Jäger;5 €".encode("cp1252")),
        ("bill.pdf", "application/pdf", pdf("Total 49")),
        ("torn.pdf", "application/pdf", b"%PDF-1.7"),
        ("all.zip", "application/zip", b"PK"),
    ]
    case, _ = talk(agent_desk(), sees_images=sees_images)
    uploads = uploads_of(files)
    event = c.Receive("mail", text="See these", attachments=tuple(upload.attachment for upload in uploads))
    caller = access.caller_for(Membership.objects.get())
    engine.execute_on_case(caller, *case.address.values(), event, uploads=uploads)
    run_effects()

    sent = json.dumps(model.asked[0].json["messages"][1]["content"], ensure_ascii=False)
    unshown = ["false.png", "torn.pdf", "all.zip", *["screen.png"] * (not sees_images)]
    read = ("Größe", "Zugriff für", "as UTF-8 text: excel.csv", "Jäger;5 €", "Total 49")
    assert all(text in sent for text in (*read, *(f"cannot be shown: {name}" for name in unshown)))
    assert (b64encode(PNG).decode() in sent, sent.count("data:")) == (sees_images, sees_images)


def test_of_messages_for_a_person_a_step_sees_the_requesters_and_a_suggestion_sees_all(talk, model):
    case, say = talk(agent_desk())
    say("Hello", requester="ida@example.com")
    caller = access.caller_for(Membership.objects.get())
    for author, text in (("Ida@example.com", "From the form"), ("eve@example.com", "From one in copy")):
        event = c.Receive(text, author=author, text=text, for_person=True)
        engine.execute_on_case(caller, *case.address.values(), event)

    suggestions.suggest(caller, case_queries.case(caller, case.record()["case_id"]))
    assert shown(model.asked[-1])[-2:] == [("user", "From the form"), ("user", "From one in copy")]
    say("Any news?")
    assert shown(model.asked[-1])[-2:] == [("user", "From the form"), ("user", "Any news?")]


def test_no_model_is_shown_another_customers_merged_case(talk, model, api):
    case, say = talk(agent_desk())
    say("Hello", requester="ida@example.com")
    other = api.case(case.address["orchestration_id"])
    other.say("Secret", requester="eve@example.com")
    ok(other.update("merge", into=case.address["key"], different_customers=True))
    caller = access.caller_for(Membership.objects.get())
    merges.carry(caller.workspace.pk, other.record()["goal_id"])

    suggestions.suggest(caller, case_queries.case(caller, case.record()["case_id"]))
    ok(case.update("hand_back"))
    say("Any news?")

    heard = [[text for role, text in shown(asked) if role == "user" and text[0] != "["] for asked in model.asked[-2:]]
    assert heard == [["Hello"], ["Hello", "Any news?"]]


def is_summary(asked):
    return "tools" not in asked.json


def test_old_results_go_first_then_old_turns_and_a_summary_stands_in(talk, model, tools):
    case, say = talk(agent_desk(LOOK_UP), context_tokens=3_000)

    def think(asked):
        if is_summary(asked):
            return says(f"Summary {len(model.asked)}")
        return calls(FIND) if shown(asked)[-1][0] == "user" else says("Noted.")

    model.otherwise = think
    for number in range(20):
        tools.results = [{"content": [{"type": "text", "text": f"Result {number}. " + "row " * 300}]}]
        say(f"Message {number}. " + "lamp " * 60)

    summaries = [asked for asked in model.asked if is_summary(asked)]
    after_first = next(str(shown(one)) for one in model.asked if "[A summary" in str(shown(one)))
    assert ("Message 0." in after_first, "Result 0." in after_first, RESULT_DROPPED in after_first) == (
        True,
        False,
        True,
    )
    last, summarized = str(shown(model.asked[-1])), str([shown(asked) for asked in summaries])
    assert case.record()["summary"] in last
    assert "Message 0." not in last
    assert all(f"{what} {number}." in last + summarized for what in ("Message", "Result") for number in range(20))
    assert max(tokens_in([asked.json["messages"], asked.json.get("tools")]) for asked in model.asked) < 3_000
    assert case.goal().get()["goal"]["total_tokens"] == 120 * len(model.asked)


def test_a_message_longer_than_the_context_keeps_its_start_and_end(talk, model):
    talk(agent_desk(), context_tokens=1_000)[1]("Start " + "語" * 9_000 + " end")
    text = shown(model.asked[0])[1][1]
    assert (text[:5], text[-3:], len(text) < 600) == ("Start", "end", True)


def test_instructions_that_cannot_fit_are_said_to(talk, model):
    case, say = talk(agent_desk(instructions="rule " * 900), context_tokens=1_000)
    say("Hello")
    assert (model.asked, "do not fit the context of `local`" in trouble(case.goal())[1]) == ([], True)


def test_cached_tokens_have_their_own_price(talk, model):
    prices = {"input": 1_000_000, "output": 0, "cached_input": 100_000}
    case, say = talk(agent_desk(), **{f"{name}_micro_usd_per_million": price for name, price in prices.items()})
    answer = says("Hello.")
    answer.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 80}
    say("Hello", answer)
    assert case.goal().get()["goal"]["total_cost_usd"] == 0.000028


def test_erasing_a_case_erases_what_the_model_found(api, talk):
    case, say = talk(agent_desk(LOOK_UP))
    say("Where is 7?", calls(FIND))
    assert Memory.objects.count() == 2
    ok(api.client.delete(f"/cases/{case.record()['case_id']}"))
    assert Memory.objects.count() == 0
