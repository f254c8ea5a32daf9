import base64
import html
import json
import logging
from urllib.parse import quote, quote_plus

import pytest
from django.db import connection as database

from console.database import startup
from goals.steps.scrub import Scrubber
from orchestrations.tenancy import vault
from orchestrations.tenancy.models import Connection
from tests.effects.helpers import SECRET, ask, call, connect_model, connect_tools, output, trouble, use
from tests.support.driving import ok, refusal
from tests.support.outside import Answer, calls, says

ECHOES = [
    SECRET,
    json.dumps(SECRET),
    json.dumps(json.dumps(SECRET).replace("/", "\\/")),
    quote(SECRET),
    quote_plus(SECRET),
    quote(quote(SECRET, safe="")),
    html.escape(SECRET),
    *(base64.b64encode(f"{before}{SECRET}!".encode()).decode() for before in ("", "a", "ab")),
    base64.urlsafe_b64encode(SECRET.encode()).decode(),
]


def connect(api, service, **fields):
    return api.do(
        "/connections", **{"name": "billing", "kind": "http", "url": f"{service.url}/v2", "secret": SECRET, **fields}
    )


def change(api, **fields):
    return api.client.patch("/connections/billing", json=fields)


def billed(url="/refunds", **fields):
    return call(url, action={"connection": "billing"}, **fields)


def authorization(asked, header="Authorization"):
    return asked.headers[header].encode("latin-1").decode()


def test_only_the_admins_of_its_workspace_see_a_connection(api, api_as, service, run_effects):
    made = connect(api, service)["connection"]
    assert (made["has_secret"], api.get("/connections")["connections"]) == (True, [made])
    assert refusal(api.post("/connections", name="billing", kind="http", url=service.url)) == (
        409,
        "connection_conflict",
    )
    for other, status in ((api_as("operator"), 403), (api_as(workspace="other"), 404)):
        tries = [other.client.get("/connections/billing"), change(other), other.post("/connections/billing/test")]
        assert [tried.status_code for tried in [*tries, other.client.delete("/connections/billing")]] == [status] * 4
    ok(api.client.delete("/connections/billing"))
    assert (api.get("/connections")["count"], service.asked) == (0, [])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"url": "example.com"}, "url"),
        ({"url": "https://me:hunter22@example.com"}, "url"),
        ({"name": "a/b"}, "name"),
        ({"secret": "short"}, "secret"),
        ({"secret": "two lines\nof secret"}, "secret"),
        ({"secret": "no-colon-in-it", "auth": "basic"}, "secret"),
        ({"auth": "header"}, "header"),
        ({"kind": "model"}, "model"),
        ({"is_default": True}, "is_default"),
        ({"kind": "model", "model": "m", "input_micro_usd_per_million": 0.15}, "input_micro_usd_per_million"),
    ],
)
def test_a_bad_connection_is_refused_by_field(api, fields, named):
    answer = api.post("/connections", **{"name": "one", "kind": "http", "url": "https://example.com", **fields})
    assert refusal(answer) == (400, "invalid_orchestration_request")
    assert f"`{named}`" in answer.json()["detail"]


def test_there_is_one_default_model(api, model):
    for name in ("first", "second", "second-again"):
        connect_model(api, model, name=name)
    ok(api.client.patch("/connections/second-again", json={"model": "larger"}))
    assert [one["is_default"] for one in api.get("/connections")["connections"]] == [False, False, True]


@pytest.mark.parametrize(
    ("fields", "header", "value"),
    [
        ({"secret": f" Bearer {SECRET}\n"}, "Authorization", f"Bearer {SECRET}"),
        ({"auth": "header", "header": "X-Api-Key"}, "X-Api-Key", SECRET),
        ({"auth": "basic", "secret": "api:key-12345"}, "Authorization", "Basic YXBpOmtleS0xMjM0NQ=="),
    ],
)
def test_the_secret_is_sent_as_the_connection_says(api, perform, service, fields, header, value):
    connect(api, service, **fields)
    perform(billed("/refunds?dry=1"))
    assert (service.asked[0].path, authorization(service.asked[0], header)) == ("/v2/refunds?dry=1", value)


def test_the_secret_goes_to_its_own_origin_alone(api, perform, service, model):
    connect(api, service)
    for url in (model.url, f"http://localhost:{service.port}/", f"{service.url}@127.0.0.1:{model.port}/"):
        assert "another host" in trouble(perform(billed("{{ input.url }}"), metadata={"url": url}))[1]
    perform(billed(f"//127.0.0.1:{model.port}/x"))
    assert (model.asked, len(service.asked)) == ([], 1)


def test_a_new_origin_needs_the_secret_again(api, perform, service, model):
    connect(api, service)
    assert "enter the secret again" in change(api, url=model.url).json()["detail"]
    assert ok(change(api, url=f"{service.url}/v3"))["connection"]["has_secret"]
    assert not ok(change(api, url=model.url, secret=""))["connection"]["has_secret"]
    perform(billed())
    assert "Authorization" not in model.asked[0].headers


def test_a_step_whose_connection_is_missing_can_be_retried_once_it_is_there(api, perform, service, run_effects):
    goal = perform(billed())
    assert trouble(goal) == (
        "failed",
        "There is no connection `billing`. An admin can add it under Settings, Connections.",
    )
    connect(api, service)
    ok(goal.act("retry"))
    run_effects()
    assert goal.status() == "completed"


@pytest.mark.parametrize("echo", ECHOES)
def test_an_echo_is_scrubbed_however_it_is_written(echo):
    scrubbed = Scrubber(SECRET).text(f"before {echo} after")
    before, _, after = scrubbed.partition("[secret]")
    assert (before[:7], after[-6:]) == ("before ", " after")
    assert len(before + after) <= len("before  after") + 8


def test_an_echoed_secret_reaches_no_answer_row_log_or_model(api, perform, service, model, tools, caplog):
    caplog.set_level(logging.DEBUG)
    echo = " ".join(ECHOES)
    seen = [
        connect(api, service),
        connect_model(api, model, secret="model-key-123"),
        connect_tools(api, tools, secret=SECRET),
    ]
    service.script = [
        Answer(body={SECRET: ECHOES}, headers={"X-Echo": quote(SECRET)}),
        Answer(401, b"." * 490 + echo.encode()),
        Answer(403, {"error": ECHOES}),
    ]
    model.script = [calls(("refund", {"order": 7})), says("model-key-123"), Answer(401, {"error": "model-key-123"})]
    tools.results = [{"content": [{"text": echo}]}, {"isError": True, "content": [{"text": echo}]}]

    goals = [perform(billed()), perform(billed()), perform(ask({"tools": ["refund"]})), perform(ask()), perform(use())]

    assert (list(output(goals[0])["body"]), output(goals[2])) == (["[secret]"], {"text": "[secret]"})
    seen += [api.do("/connections/billing/test"), api.get("/connections"), caplog.text]
    seen += [goal.get(part) for goal in goals for part in ("/projection", "/events", "/runs")]
    seen += [asked.body for asked in model.asked] + list(database.connection.iterdump())
    assert [mark for mark in ("sk-live", "c2stbGl2ZS", "model-key-123") if mark in str(seen)] == []


def test_the_test_says_what_happened(api, service, model, run_effects):
    connect(api, service)
    connect_model(api, model)
    service.script = [Answer(), Answer(404), Answer(401, b"Who are you?")]
    verdicts = [api.do("/connections/billing/test") for _ in range(3)] + [api.do("/connections/local/test")]
    assert [verdict["ok"] for verdict in verdicts] == [True, True, False, True]
    assert verdicts[2]["detail"] == "`billing` answered 401: Who are you?"
    assert {asked.method for asked in service.asked} == {"GET"}


def test_a_change_of_key_keeps_the_secrets_and_shuts_out_the_old_key(api, service, settings):
    startup._adopt_secret_key()
    connect(api, service)
    old_key, settings.SECRET_KEY = settings.SECRET_KEY, "a-new-key-" * 4
    assert "Enter it again" in api.do("/connections/billing/test")["detail"]

    settings.SECRET_KEY_FALLBACKS = [old_key]
    startup._check_secret_key()
    startup._adopt_secret_key()

    settings.SECRET_KEY_FALLBACKS = []
    startup._check_secret_key()
    assert vault.unseal(Connection.objects.get().sealed_secret) == SECRET
    settings.SECRET_KEY = old_key
    with pytest.raises(startup.CannotStart):
        startup._check_secret_key()
