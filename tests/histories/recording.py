"""Records what a release was asked and what it answered, and asks a later release the same."""

import json

import httpx
from django.core.handlers.wsgi import WSGIHandler

from goals.models import Goal
from tests.support.driving import Api, ok
from tests.support.webhooks import signed

_KEPT_HEADERS = ("content-type", "accept", "idempotency-key", "x-tandem-webhook-event-id")
_MCP_HEADERS = {"Accept": "application/json, text/event-stream"}
_PROSE = ("detail", "label", "impact", "disabled_reason")  # for people to read, so a release may reword it
# A request's content is changed at the first of these that it has. With none, its `reason` is.
_OTHER_CONTENT = {
    "objective": "Something else",
    "text": "Something else",
    "name": "Something else",
    "transition_key": "other",
    "assignee": "nobody",
    "to": "nobody",
    "fields": {"other": True},
    "priority": "high",
    "seen_seq": 0,
    "input": "other",
    "output": "other",
    "error": "other",
    "resolution": "other",
    "payload": "other",
    "orchestration_version": 1,
    "add": ["other"],
    "team": None,
    "comment": "Something else",
    "into": "other",
    "until_ms": None,
}


def connect(token):
    headers, transport = {"Authorization": f"Bearer {token}"}, httpx.WSGITransport(WSGIHandler())
    return Api(httpx.Client(transport=transport, base_url="http://localhost/api", headers=headers))


def tool_call(tool, arguments):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return {"json": message, "headers": _MCP_HEADERS}


class Recorder:
    """Keeps each accepted request that a key, an event id or a lease keeps from acting twice."""

    def __init__(self, api):
        self.calls, self._secrets = [], {}
        api.client.event_hooks = {"request": [httpx.Request.read], "response": [self._keep]}

    def _keep(self, response):
        response.read()
        request, path = response.request, response.request.url.raw_path.decode().removeprefix("/api")
        if request.method != "POST" or not response.is_success:
            return
        if path.endswith("/webhook-triggers"):
            self._secrets[response.json()["trigger"]["callback_url"]] = response.json()["new_secret"]
        secret, body = self._secrets.get(str(request.url)), request.content.decode("latin-1")
        is_keyed = any(f'"{name}":' in body for name in ("idempotency_key", "event_id", "lease"))
        if is_keyed or secret or path.startswith("/cases/mail"):
            headers = {name: request.headers[name] for name in _KEPT_HEADERS if name in request.headers}
            asked = {"path": path, "headers": headers, "body": body, "secret": secret}
            self.calls.append({"asked": asked, "first": _answer(response)})


def send(api, asked):
    body = asked["body"].encode("latin-1")
    headers = asked["headers"] | (signed(asked["secret"], body) if asked["secret"] else {})
    return _answer(api.client.post(asked["path"], content=body, headers=headers))


def _answer(response):
    body = response.json()
    if "jsonrpc" in body:
        body = body["result"]["structuredContent"]
    return {"status": response.status_code, "body": body}


def with_other_content(asked):
    """Returns the request with the same key and other content, or None for a mail, whose id anyone may reuse."""
    if asked["path"].startswith("/cases/mail"):
        return None
    if asked["secret"]:
        return asked | {"body": '{"other": true}'}
    if asked["headers"]["content-type"].startswith("multipart/"):
        return asked | {"body": asked["body"].replace('"text": "', '"text": "Other ')}
    message = json.loads(asked["body"].encode("latin-1"))
    fields = message["params"]["arguments"] if asked["path"] == "/mcp" else message
    if name := next((name for name in _OTHER_CONTENT if name in fields), None):
        fields[name] = _OTHER_CONTENT[name]
    elif fields.get("type") in ("take_over", "hand_back", "reopen", "discard_draft", "from_person"):
        fields["type"] = "hand_back" if fields["type"] == "take_over" else "take_over"
    elif asked["path"] == "/mcp" and "orchestration_id" in fields:
        fields["orchestration_id"] = "other"
    else:
        fields["reason"] = "Another reason"
    return asked | {"body": json.dumps(message)}


def ask_again(api, calls):
    """Sends each call with other content and then as it was. Returns the answers, and the goals that each moved."""
    found = []
    for call in calls:
        before, other = _cursors(), with_other_content(call["asked"])
        answers = {"other": other and send(api, other), "again": send(api, call["asked"])}
        found.append(answers | {"moved": sorted({goal_id for goal_id, _ in _cursors() - before})})
    return found


def _cursors():
    return set(Goal.objects.values_list("goal_id", "cursor"))


def read_all(api):
    """Reads each goal's projection now and halfway, and each case with its messages."""
    paths = []
    for goal_id, first, last in Goal.objects.order_by("pk").values_list("goal_id", "retained_from_cursor", "cursor"):
        paths += [f"/goals/{goal_id}/projection", f"/goals/{goal_id}/projection?cursor={(first + last) // 2}"]
    for case in api.get("/cases", limit=500)["cases"]:
        paths += [f"/cases/{case['case_id']}", f"/cases/{case['case_id']}/messages"]
    return read(api, paths)


def read(api, paths):
    return {path: ok(api.client.get(path)) for path in paths}


def differences(old, new, place=""):
    """Yields what `new` lacks of `old`. It may have more fields, and a projection may offer more actions."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() - _PROSE:
            if name not in new:
                yield f"{place}.{name} is gone"
            elif key := {"actions": "id", "payload_fields": "name"}.get(name):
                by_id = [{entry[key]: entry for entry in side[name] or []} for side in (old, new)]
                yield from differences(*by_id, f"{place}.{name}")
            else:
                yield from differences(old[name], new[name], f"{place}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif type(old) is not type(new) or old != new:
        yield f"{place} was {old!r:.200} and is {new!r:.200}"
