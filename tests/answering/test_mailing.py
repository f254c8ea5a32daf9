"""What reaches a real mail server, and a provider."""

import json
from urllib.parse import unquote_plus

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from goals.models import Event
from tests.deliveries.test_mail_server import ACCEPTED
from tests.desk.test_case_page import path_of
from tests.support.definitions import MINUTE, desk, reply
from tests.support.driving import ok
from tests.support.mails import PNG

PLAIN = "Run `rm *.tmp` in __cache__, see [1](http://a.example) \\* <b>\n    indented"


def test_a_persons_reply_arrives_as_text_and_html_with_signature_and_picture(new_case, mail_server, deliver, maya):
    case = new_case().mail("Help", subject="**Lamp**\r\nBcc: eve@example.com")
    maya.post("/settings/signature", signature="Maya\r\n[Acme](https://acme.example)")
    picture = SimpleUploadedFile("picture-1.png", PNG, "image/png")
    form = {"markdown": "true", "signed": "on", "seen_seq": 1, "files": picture}
    maya.post(f"{path_of(case)}/updates/reply", text=f"**Grüße** <script>\r\n.\r\n{'long ' * 400}end", **form)

    deliver()

    (sent,) = mail_server.received
    kinds = ["multipart/mixed", "multipart/alternative", "text/plain", "text/html", "image/png"]
    assert [part.get_content_type() for part in sent.message.walk()] == kinds
    assert (sent.recipients, sent.message["Subject"]) == (["ada@example.com"], "Re: **Lamp** Bcc: eve@example.com")
    assert sent.text == f"Grüße <script>\n.\n{'long ' * 400}end\n\nMaya\nAcme (https://acme.example)"
    html = sent.message.get_body(["html"]).get_content()
    assert html.startswith('<div dir="auto"><p><strong>Grüße</strong> &lt;script&gt;<br>')
    assert '<a href="https://acme.example"' in html
    assert next(sent.message.iter_attachments()).get_content() == PNG
    assert max(map(len, sent.raw.splitlines())) <= 998
    assert 'alt="picture-1.png"' in maya.html(path_of(case))


def test_the_replies_of_the_api_and_of_workflows_stay_as_they_are(new_case, mail_server, deliver, maya):
    maya.post("/settings/signature", signature="Maya")
    case = new_case(automatic=True).mail(PLAIN)
    case.answer(PLAIN)

    deliver()

    mails = [(sent.message.get_content_type(), sent.text) for sent in mail_server.received]
    assert mails == [("text/plain", f"Re: {PLAIN}"), ("text/plain", PLAIN)]
    assert 'class="markdown"' not in maya.html(path_of(case))


def test_the_link_for_a_rating_is_in_both_parts(new_case, mail_server, deliver, settings):
    settings.PUBLIC_URL = "https://desk.example"
    ok(new_case().mail("Help").update("reply", text="```\nopen", markdown=True, ask_rating=True, seen_seq=1))
    deliver()
    (sent,) = mail_server.received
    assert f'<a href="{sent.text.split()[-1]}"' in sent.message.get_body(["html"]).get_content()


@pytest.mark.parametrize("provider", ACCEPTED)
def test_a_provider_is_given_both_parts(api, new_case, subscriber, deliver, provider):
    given = {"from_address": "help@acme.example", "transport": provider, "secret": "k", "api_url": subscriber.url}
    ok(api.client.put("/mail-server", json=given))
    subscriber.answer = lambda posted: (200, json.dumps(ACCEPTED[provider]))
    ok(new_case().mail("Help").update("reply", text="**Dear** {{ 1 }}", markdown=True, seen_seq=1))

    deliver()

    body = unquote_plus(subscriber.received[0].body.decode())
    name = "{{opening_double_curly()}} 1 {{closing_double_curly()}}" if provider == "sparkpost" else "{{ 1 }}"
    assert (f"Dear {name}" in body, f"<strong>Dear</strong> {name}" in body) == (True, True)


def test_a_draft_is_not_edited_by_its_backslashes_or_a_signature(api, maya, pass_time):
    case = api.case(desk(reply("Re: {{ case.batch[0].text }}", review=True)))
    case.say("[x](http://evil.example)")
    pass_time(MINUTE)
    maya.post("/settings/signature", signature="Maya")
    offered = "Re: \\[x\\](http://evil.example)"
    assert f'data-markdown="{offered}"' in maya.html(path_of(case))

    form = {"draft_id": case.record()["draft"]["draft_id"], "markdown": "true", "signed": "on", "seen_seq": 1}
    maya.post(f"{path_of(case)}/updates/reply", text=offered, **form)

    assert "<p>Re: [x](http://evil.example)</p>\n<p>Maya</p>" in maya.html(path_of(case))
    assert Event.objects.filter(body__contains='"unedited"').exists()


def test_markdown_past_its_limit_is_refused_and_plain_text_is_not(new_case):
    case = new_case().mail("Help")
    assert "50,000" in case.update("reply", text="[" * 50_001, markdown=True, seen_seq=1).json()["detail"]
    ok(case.update("reply", text="[" * 50_001, seen_seq=1))
