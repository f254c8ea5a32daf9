import pytest

from tests.effects.helpers import call, output, run_of, trouble
from tests.support.definitions import SECOND, task
from tests.support.driving import ok
from tests.support.outside import Answer
from tests.support.programs import free_port


@pytest.mark.parametrize(
    ("method", "fields", "status", "requests", "ends"),
    [
        *[("POST", {}, status, 3, "failed") for status in (408, 429, 503)],
        *[("POST", {}, status, 1, "failed") for status in (302, 404, 422)],
        *[("POST", {}, status, 1, "uncertain") for status in (303, 500, 504)],
        ("GET", {}, 500, 3, "failed"),
        ("GET", {}, 404, 1, "failed"),
        ("GET", {"acts": True}, 500, 1, "uncertain"),
        ("POST", {"acts": False}, 500, 3, "failed"),
        ("DELETE", {"idempotent": True}, 502, 3, "failed"),
    ],
)
def test_the_retry_table(perform, service, method, fields, status, requests, ends):
    service.otherwise = Answer(status, {"why": "Because"})
    state, error = trouble(perform(call(service.url, method, **fields)))
    assert (len(service.asked), state) == (requests, ends)
    assert f"answered {status}" in error


def test_attempts_share_a_key_and_nothing_else_does(perform, service):
    service.script = [Answer(503)]
    for _ in range(2):
        perform(call(service.url), call(service.url, node_id="next", after=["call"]))
    keys = [asked.headers["Idempotency-Key"] for asked in service.asked]
    assert (keys[0], len(keys), len(set(keys))) == (keys[1], 5, 4)


def test_an_author_may_give_the_key(perform, service):
    perform(
        call(service.url, action={"headers": {"idempotency-key": "order-{{ input.order }}"}}), metadata={"order": 7}
    )
    assert service.asked[0].headers.get_all("Idempotency-Key") == ["order-7"]


def test_a_retry_comes_no_sooner_than_asked(perform, service, run_effects, pass_time):
    service.script = [Answer(429, headers={"Retry-After": "90"})]
    goal = perform(call(service.url))
    pass_time(90 * SECOND - 1)
    run_effects()
    assert len(service.asked) == 1
    pass_time(1)
    run_effects()
    assert goal.status() == "completed"


def test_a_post_that_never_connected_is_retried(perform):
    goal = perform(call(f"http://127.0.0.1:{free_port()}/"))
    assert (trouble(goal)[0], run_of(goal)["retries"]["attempts"]) == ("failed", {"call": 3})


def test_a_private_address_fails_the_step_at_once(perform, service, settings):
    settings.ALLOWED_PRIVATE_HOSTS = []
    goal = perform(call(service.url))
    assert "OUTLAST_ALLOWED_PRIVATE_HOSTS" in trouble(goal)[1]
    assert (service.asked, run_of(goal)["retries"]["attempts"]) == ([], {"call": 1})


def test_a_post_that_timed_out_is_repeated_only_by_a_person(perform, service, run_effects):
    service.script = [service.stall]
    goal = perform(call(service.url, timeout_ms=1_000))
    assert trouble(goal)[0] == "uncertain"
    ok(goal.act("effect", decision="repeat"))
    run_effects()
    assert goal.status() == "completed"
    assert len({asked.headers["Idempotency-Key"] for asked in service.asked}) == 1


@pytest.mark.parametrize(("method", "ends"), [("GET", "failed"), ("POST", "uncertain")])
def test_an_answer_past_the_limit_is_a_rejected_output(perform, service, method, ends):
    service.otherwise = Answer(body=b"x" * 300_000)
    state, error = trouble(perform(call(service.url, method)))
    assert (state, "256 KiB" in error) == (ends, True)


@pytest.mark.parametrize(
    ("content_type", "sent", "body"),
    [
        ("application/json", b'\xef\xbb\xbf{"n": 2.0, "s": "a\\u0000"}', {"n": 2.0, "s": "a\ufffd"}),
        ("text/html", b'{"n": 1}', {"n": 1}),
        ("application/json", b'{"n": NaN}', '{"n": NaN}'),
        ("text/plain", b"42", "42"),
        ("text/plain; charset=latin-1", b"caf\xe9", "café"),
        ("text/plain; charset=base64", b"plain", "plain"),
        ("application/octet-stream", b"\x00\xff", "\ufffd\ufffd"),
        ("application/json", b"", None),
    ],
)
def test_the_body_is_json_or_else_text(perform, service, content_type, sent, body):
    service.script = [Answer(201, sent, {"Content-Type": content_type})]
    assert output(perform(call(service.url))) == {"status": 201, "body": body}


def test_what_a_customer_typed_stays_text(perform, service):
    typed = "../x?y=1#z é\r\nX-Admin: {{ 1+1 }}"
    action = {"headers": {"X-Note": "{{ input.text }}"}, "json": {"text": "{{ input.text }}"}}
    perform(
        call(service.url + "/{{ input.dots }}/{{ input.text }}?q={{ input.text }}", action=action),
        metadata={"text": typed, "dots": ".."},
    )

    (asked,), encoded = service.asked, "..%2Fx%3Fy%3D1%23z%20%C3%A9%0D%0AX-Admin%3A%20%7B%7B%201%2B1%20%7D%7D"
    assert (asked.path, asked.json) == (f"/%2E%2E/{encoded}?q={encoded}", {"text": typed})
    assert asked.headers["X-Note"].encode("latin-1").decode() == typed.replace("\r\n", " ")
    assert "X-Admin" not in asked.headers


def test_an_undo_runs_on_an_ended_goal_under_a_key_of_its_own(perform, service, run_effects):
    service.script = [Answer(body={"id": "h-1"})]
    undo = {"kind": "http", "method": "DELETE", "url": service.url + "/holds/{{ steps.call.body.id }}"}
    goal = perform(call(service.url, undo=undo), task("ship", after=["call"]))
    ok(goal.act("cancel"))
    ok(goal.act("compensate"))
    run_effects()

    done, undone = service.asked
    assert (undone.method, undone.path) == ("DELETE", "/holds/h-1")
    assert done.headers["Idempotency-Key"] != undone.headers["Idempotency-Key"]
    assert (goal.status(), goal.projection()["recovery"]["compensations"][0]["status"]) == ("cancelled", "done")
