"""Who may use which route. A new route needs a line here.

A line has the lowest role, the methods and the path, and a body if an empty one would be turned away before the role
is looked at. A name in braces is something of acme's, from `world.py`.
"""

from dataclasses import dataclass, field

from orchestrations.tenancy.actor import Role
from tests.support.definitions import compute
from tests.support.mails import mail

VIEWER, SERVICE, OPERATOR, ADMIN = Role


@dataclass(frozen=True)
class Route:
    role: Role | None  # None where no role or session is needed
    request: str
    body: dict | bytes = field(default_factory=dict)
    answers: tuple[int, ...] = ()  # for those who may, where it is no success, 400, 409 or 422
    refusal: int = 403  # for too low a role
    logs_refusal: bool = False  # a public route that keeps a record of what it turns away
    stranger: int = 404  # for another workspace's admin who names something of acme's


R = Route
GOAL, RUN, TASK = "/api/goals/{goal}", "/api/automations/v2/runs/{run}", "/api/tasks/{task}"
FLOW, WORKFLOW = "/api/orchestrations/{flow}", "/api/automations/v2/{workflow}"
TRIGGER = "/api/automations/v2/{hooked}/webhook-triggers/{trigger}"
SUBSCRIPTION = "/api/subscriptions/{subscription}"
ONCE = {"idempotency_key": "once"}
CASE = {"orchestration_id": "{desk}", "key": "{key}"}
SUBSCRIBING = {"url": "not-a-url", "events": []}
ACTION = {"action": "{pause}", "seen": "{seen}", "seen_cursor": 0, "key": "once"}

API = [
    R(None, "GET /api/global/health"),
    R(None, "GET /api/docs"),
    R(None, "GET /api/openapi.json"),
    R(None, "GET /api/", answers=(404,)),
    R(None, "GET /api/nowhere", answers=(404,)),
    R(None, "POST /api/webhooks/automations/{callback}", answers=(401,), logs_refusal=True),
    R(None, "POST /api/mailboxes/{mailbox}/mime", answers=(401,)),
    R(None, "POST /api/mail-reports/unknown/postmark", answers=(404,)),
    R(VIEWER, "POST /api/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    # Workflows and their runs
    R(VIEWER, "GET /api/automations/v2"),
    R(ADMIN, "POST /api/automations/v2", {"flow": {"nodes": [compute("echo")]}}),
    R(VIEWER, f"GET {WORKFLOW}"),
    R(ADMIN, f"PATCH DELETE {WORKFLOW}"),
    R(ADMIN, f"POST {WORKFLOW}/pause"),
    R(ADMIN, f"POST {WORKFLOW}/resume"),
    R(SERVICE, f"POST {WORKFLOW}/run_now"),
    R(VIEWER, f"GET {WORKFLOW}/runs"),
    R(VIEWER, "GET /api/automations/v2/events?run_id={run}"),
    R(VIEWER, f"GET {RUN}"),
    R(VIEWER, f"GET {RUN}/tasks/step/reset_preview"),
    *(R(OPERATOR, f"POST {RUN}/{verb}") for verb in ("pause", "resume", "cancel", "recover")),
    *(R(OPERATOR, f"POST {RUN}/tasks/step/{verb}") for verb in ("retry", "continue", "requeue")),
    R(ADMIN, f"POST {RUN}/repair", {"node_id": "step", "node": {}}),
    # Schedules
    *(R(VIEWER, f"GET /api/schedules{part}") for part in ("", "/{schedule}", "/{schedule}/times")),
    R(ADMIN, "POST /api/schedules", {"name": "Nightly", "orchestration_id": "{flow}", "cron": "@daily"}),
    R(ADMIN, "PATCH DELETE /api/schedules/{schedule}"),
    *(R(ADMIN, f"POST /api/schedules/{{schedule}}/{verb}") for verb in ("pause", "resume")),
    R(OPERATOR, "POST /api/schedules/{schedule}/run_now"),
    # Webhook triggers
    R(VIEWER, "GET /api/automations/v2/{hooked}/webhook-triggers"),
    R(ADMIN, "POST /api/automations/v2/{hooked}/webhook-triggers"),
    *(R(VIEWER, f"GET {TRIGGER}{part}") for part in ("", "/deliveries", "/deliveries/{delivery}")),
    R(ADMIN, f"PATCH DELETE {TRIGGER}"),
    R(ADMIN, f"POST {TRIGGER}/disable"),
    R(ADMIN, f"POST {TRIGGER}/rotate-secret"),
    # Orchestrations
    R(VIEWER, "GET /api/orchestrations"),
    R(ADMIN, "POST /api/orchestrations", {"name": "New"}),
    *(R(VIEWER, f"GET {FLOW}{part}") for part in ("", "/stale-references", "/warnings", "/versions", "/versions/1")),
    R(ADMIN, f"PUT {FLOW}", {"name": "Changed", "expected_updated_at_ms": "{stamp}"}),
    *(R(ADMIN, f"POST {FLOW}/{verb}") for verb in ("refresh-references", "publish", "archive")),
    R(VIEWER, f"POST {FLOW}/validate"),
    R(VIEWER, f"POST {FLOW}/dry-run", {"from_node_id": "work", "transition_key": "finished"}),
    R(VIEWER, f"POST {FLOW}/rehearse", {"start_at_ms": 1, "until_ms": 2}),
    R(VIEWER, f"POST {FLOW}/backtest"),
    R(ADMIN, f"POST {FLOW}/try", {"case_id": "{case}"}),
    R(VIEWER, f"POST {FLOW}/upgrade", {"orchestration_version": 1, "preview": True}),
    R(OPERATOR, f"POST {FLOW}/upgrade", {"orchestration_version": 1, "preview": False}),
    # Goals. A service may drive only those that it started, and these are not.
    R(VIEWER, "GET /api/goals"),
    R(SERVICE, "POST /api/goals", {"orchestration_id": "{flow}", "objective": "Go", **ONCE}),
    *(R(VIEWER, f"GET {GOAL}{part}") for part in ("", "/projection", "/graph", "/budgets", "/runs", "/handoffs")),
    *(R(VIEWER, f"GET {GOAL}/{part}") for part in ("artifacts", "waits", "events", "events/stream", "values/{digest}")),
    R(VIEWER, "GET /api/goals/{waiting}/waits/{wait}"),
    R(OPERATOR, "POST /api/goals/{waiting}/waits/{wait}/resolve", ONCE),
    R(OPERATOR, "POST /api/goals/{handing}/handoffs/{handoff}/decision", {"decision": "approve"}),
    R(OPERATOR, f"POST {GOAL}/transitions", {"transition_key": "on", "artifact": {"artifact_type": "note"}, **ONCE}),
    *(R(OPERATOR, f"POST {GOAL}/{verb}") for verb in ("completion", "pause", "resume", "cancel")),
    R(OPERATOR, f"POST {GOAL}/upgrade", {"orchestration_version": 1, **ONCE}),
    R(OPERATOR, f"POST {GOAL}/actions/{{pause}}", {"expected_updated_at_ms": "{seen}", **ONCE}),
    R(VIEWER, "GET /api/tasks"),
    R(SERVICE, "POST /api/tasks/claim"),
    R(SERVICE, "POST /api/tasks/batch"),
    *(R(SERVICE, f"POST {TASK}/{verb}", {"lease": "{lease}"}) for verb in ("complete", "fail", "heartbeat")),
    # Cases
    R(VIEWER, "GET /api/cases"),
    *(R(VIEWER, f"GET /api/cases/{{case}}{part}") for part in ("", "/messages", "/messages/1/original")),
    R(VIEWER, "GET /api/cases/{case}/attachments/{attachment}"),
    R(SERVICE, "POST /api/cases/events", {**CASE, "event_id": "new", "text": "Hello"}),
    R(SERVICE, "POST /api/cases/mail?orchestration_id={desk}", mail()),
    R(OPERATOR, "POST /api/cases", {**CASE, **ONCE, "key": "new", "requester": "a@b.c", "subject": "S", "text": "T"}),
    R(OPERATOR, "POST /api/cases/updates", {**CASE, "type": "note", "text": "Noted", **ONCE}),
    R(OPERATOR, "POST /api/cases/{case}/messages/{reply}/resend"),
    R(OPERATOR, "POST /api/cases/{case}/messages/1/redact"),
    R(ADMIN, "DELETE /api/cases/{case}"),
    # Customers
    *(R(VIEWER, f"GET /api/customers{part}") for part in ("", "/{customer}", "/{customer}/cases")),
    R(OPERATOR, "POST /api/customers", {"address": "ida@example.com"}),
    R(OPERATOR, "PATCH /api/customers/{customer}"),
    R(ADMIN, "DELETE /api/customers/{customer}"),
    R(VIEWER, "GET /api/blocked-mail"),
    R(OPERATOR, "POST /api/blocked-mail/{blocked_mail}/let-in"),
    R(OPERATOR, "DELETE /api/blocked-mail/{blocked_mail}"),
    # Articles
    *(R(VIEWER, f"GET /api/articles{part}") for part in ("", "/search?q=acme", "/{article}")),
    R(OPERATOR, "POST /api/articles", {"title": "New", "body": "Text"}),
    R(OPERATOR, "PATCH /api/articles/{article}", {"expected_revision": 1, "title": "Changed"}),
    R(ADMIN, "DELETE /api/articles/{article}"),
    R(ADMIN, "POST /api/articles/import"),
    # Saved replies
    *(R(VIEWER, f"GET /api/saved-replies{part}") for part in ("", "/{saved}", "/{saved}/filled?case_id={case}")),
    R(OPERATOR, "POST /api/saved-replies", {"name": "New", "text": "Text"}),
    R(OPERATOR, "PUT /api/saved-replies/{saved}", {"expected_revision": 1, "name": "Changed", "text": "Text"}),
    R(OPERATOR, "DELETE /api/saved-replies/{saved}"),
    R(VIEWER, "GET /api/definitions"),
    R(ADMIN, "POST /api/definitions/apply"),
    # Settings
    R(ADMIN, "GET /api/connections"),
    R(ADMIN, "POST /api/connections", {"name": "new", "kind": "http"}),
    R(ADMIN, "GET PATCH DELETE /api/connections/{connection}"),
    R(ADMIN, "POST /api/connections/{connection}/test"),
    R(ADMIN, "GET /api/hold"),
    R(ADMIN, "POST /api/hold/release"),
    R(ADMIN, "GET DELETE /api/mail-server"),
    R(ADMIN, "PUT /api/mail-server", {"from_address": "help@example.com"}),
    R(ADMIN, "POST /api/mail-server/test", {"to": "ada@example.com"}),
    R(ADMIN, "GET POST /api/subscriptions", SUBSCRIBING),
    R(ADMIN, f"GET PUT DELETE {SUBSCRIPTION}", SUBSCRIBING),
    R(ADMIN, f"GET {SUBSCRIPTION}/dead-letters"),
    *(R(ADMIN, f"POST {SUBSCRIPTION}/{verb}") for verb in ("secret", "test")),
    *(R(ADMIN, f"POST {SUBSCRIPTION}/dead-letters/{verb}") for verb in ("resend", "discard")),
]

PAGES = [
    # Getting in. A secret in the path, or a password, is the credential.
    R(None, "GET /"),
    R(None, "GET POST /accounts/login/"),
    R(None, "GET /accounts/login/code/"),
    R(None, "GET /accounts/logout/"),
    R(None, "GET POST /rate/unsigned/", answers=(404,)),
    R(None, "GET /accounts/inactive/"),
    *(R(None, f"GET /accounts/reset/{part}") for part in ("", "sent/", "done/", "1-wrong/")),
    R(None, "POST /accounts/sso/", answers=(404,)),
    R(None, "GET /accounts/sso/callback/", answers=(404,)),
    R(None, "GET /accounts/link/{login_link}"),
    R(None, "GET /accounts/join/{join_link}"),
    R(None, "GET POST /accounts/setup/{first_link}", answers=(410,)),
    R(VIEWER, "POST /accounts/workspace/?to={workspace}"),
    # One's own account
    *(R(VIEWER, f"GET /settings/account{part}") for part in ("", "/address", "/unlink", "/password", "/password/new")),
    *(R(VIEWER, f"GET /settings/account/{part}") for part in ("two-factor", "two-factor/on", "recovery-codes/new")),
    *(R(VIEWER, f"GET /settings/account/{part}", answers=(404,)) for part in ("two-factor/off", "recovery-codes")),
    R(VIEWER, "GET /accounts/confirm/"),
    R(VIEWER, "GET /accounts/confirm/code/"),
    # The shell
    *(R(VIEWER, f"GET {path}") for path in ("/live", "/live/counts", "/settings", "/attention", "/notifications")),
    R(VIEWER, "POST /forms/pairs"),
    R(VIEWER, "GET /live/presence", answers=(400,)),
    R(VIEWER, "POST /notifications/mail"),
    R(VIEWER, "POST /notifications/read"),
    R(VIEWER, "POST /notifications/{notification}"),
    R(VIEWER, "POST /attention/retry"),
    R(OPERATOR, "GET POST /demo/customer", answers=(404,)),
    # Cases
    R(VIEWER, "GET /cases"),
    *(R(VIEWER, f"GET /cases/{{case}}{part}") for part in ("", "/details", "/attachments/{attachment}")),
    *(R(VIEWER, f"GET /cases/{{case}}/mails/1{part}") for part in ("", "/history", "/html", "/download")),
    R(VIEWER, "GET /cases/{case}/pictures/{attachment}"),
    R(VIEWER, "GET /cases/next?view=open&after=0.0"),
    R(VIEWER, "GET /cases/gone?case=case-1"),
    R(VIEWER, "GET POST /cases/filter"),
    R(VIEWER, "GET POST /cases/tabs?tag=vip", {"name": "VIPs"}),
    R(OPERATOR, "POST /cases/tabs/{tab}/remove"),
    R(OPERATOR, "GET /cases/new", answers=(200, 409)),
    R(VIEWER, "GET /cases/{case}/merge"),
    R(OPERATOR, "POST /cases/{case}/merge", {"into": "{case}"}),
    R(OPERATOR, "POST /cases/{case}/recipients", {"requester": "ida@example.com"}),
    R(OPERATOR, "POST /cases/bulk", {"case": "{case}", "priority": "high"}, refusal=409, stranger=204),
    R(OPERATOR, "POST /cases/{case}/updates/note", {"text": "Noted"}),
    R(OPERATOR, "POST /cases/{case}/details", {"generation": 1, "cursor": 1, "subject": "New"}),
    R(OPERATOR, "POST /cases/{case}/suggestion", answers=(200, 409)),
    R(OPERATOR, "POST /cases/{case}/mails/1/person"),
    R(OPERATOR, "POST /replies/{case}/{reply}/resend"),
    R(OPERATOR, "POST /replies/{case}/{reply}/let-go"),
    R(OPERATOR, "GET POST /cases/{case}/messages/1/redact", {"what": "message"}),
    R(ADMIN, "POST /cases/{case}/erase"),
    # Customers
    *(R(VIEWER, f"GET /customers{part}") for part in ("", "/{customer}", "/blocked-mail")),
    *(R(OPERATOR, f"GET POST /customers/{form}") for form in ("new", "{customer}/edit")),
    R(OPERATOR, "POST /customers/{customer}/block"),
    R(ADMIN, "POST /customers/{customer}/erase"),
    R(OPERATOR, "POST /customers/blocked-mail/{blocked_mail}/let-in"),
    R(OPERATOR, "POST /customers/blocked-mail/delete", {"mail": "{blocked_mail}"}, stranger=204),
    # Goals
    R(VIEWER, "GET /goals"),
    *(R(VIEWER, f"GET /goals/{{goal}}{part}") for part in ("", "/runs/1", "/action?action={pause}")),
    R(OPERATOR, "POST /goals/{goal}/action", ACTION),
    # Articles
    *(R(VIEWER, f"GET /articles{part}") for part in ("", "?q=acme", "/find?q=acme", "/{article}", "/{article}/quote")),
    *(R(OPERATOR, f"GET POST /articles/{form}") for form in ("new", "{article}/edit")),
    R(OPERATOR, "POST /articles/preview"),
    *(R(ADMIN, f"POST /articles/{verb}") for verb in ("import", "{article}/delete")),
    # Answering
    *(R(VIEWER, f"GET {path}") for path in ("/saved-replies", "/cases/{case}/saved-replies")),
    *(R(OPERATOR, f"GET POST /saved-replies/{form}") for form in ("new", "{saved}/edit", "{saved}/delete")),
    R(OPERATOR, "GET /saved-replies/send?case={case}&reply={saved}"),
    R(OPERATOR, "POST /saved-replies/send"),
    R(OPERATOR, "GET POST /settings/signature"),
    R(OPERATOR, "POST /cases/preview"),
    # The library and the studio
    *(R(VIEWER, f"GET {path}") for path in ("/orchestrations", "/workflows", "/workflows/{workflow}")),
    R(ADMIN, "POST /library/import"),
    R(ADMIN, "POST /library/orchestrations"),
    R(ADMIN, "POST /library/workflows"),
    R(VIEWER, "GET /library/orchestrations/{flow}/export"),
    R(VIEWER, "GET /library/workflows/{workflow}/export"),
    *(R(ADMIN, f"POST /library/orchestrations/{{flow}}/{verb}") for verb in ("duplicate", "archive")),
    *(R(ADMIN, f"POST /library/workflows/{{workflow}}/{verb}") for verb in ("duplicate", "delete")),
    R(VIEWER, "GET /studio/orchestration/{flow}?identity={draft}"),
    R(ADMIN, "POST /studio/orchestration/{flow}?identity={draft}", {"edit": '{{"op": "add", "name": "terminal"}}'}),
    R(VIEWER, "GET /studio/orchestration/{flow}/stamp"),
    R(VIEWER, "GET /studio/orchestration/{flow}/dry-run"),
    R(ADMIN, "POST /studio/orchestration/{flow}/new-workflow?node=work"),
    *(R(VIEWER, f"GET /orchestrations/{{flow}}{part}") for part in ("", "/versions", "/versions/compare")),
    *(R(VIEWER, f"GET /orchestrations/{{flow}}/{part}") for part in ("backtest", "backtest/next", "rehearse")),
    R(ADMIN, "POST /orchestrations/{flow}/backtest/live"),
    R(ADMIN, "POST /orchestrations/{flow}/backtest/live/next"),
    R(ADMIN, "GET POST /orchestrations/{desk}/try"),
    R(ADMIN, "GET /workflows/{workflow}/try"),
    R(VIEWER, "GET POST /orchestrations/{flow}/rehearse/setting"),
    R(VIEWER, "GET POST /orchestrations/{desk}/rehearse/cue?kind=message"),
    R(VIEWER, "GET POST /orchestrations/{flow}/rehearse/stand-in?name=flow-work.step"),
    R(VIEWER, "POST /orchestrations/{flow}/rehearse/reset"),
    R(VIEWER, "GET /orchestrations/{desk}/scenarios/{case}"),
    R(ADMIN, "POST /orchestrations/{desk}/rehearse/from-case?case={case}"),
    *(R(ADMIN, f"GET POST /orchestrations/{{desk}}/rehearse/{it}?scenario={{case}}") for it in ("expect", "untie")),
    R(ADMIN, "POST /orchestrations/{desk}/rehearse/delete?scenario={case}"),
    R(ADMIN, "GET POST /orchestrations/{flow}/publish"),
    R(ADMIN, "POST /orchestrations/{flow}/publish/pins"),
    R(ADMIN, "POST /orchestrations/{flow}/versions/1/restore"),
    R(SERVICE, "GET POST /orchestrations/{flow}/start", {"objective": "Go", "once": "once"}),
    R(OPERATOR, "GET /orchestrations/{flow}/upgrade"),
    R(OPERATOR, "GET POST /orchestrations/{flow}/upgrade/next?target=1"),
    # Reports, health and retention. Without its own token in the environment there are no metrics.
    R(VIEWER, "GET /reports"),
    R(VIEWER, "GET /reports/cases?orchestration={desk}&figure=started"),
    R(VIEWER, "GET /api/reports/{desk}?first=2027-01-01&last=2027-01-31"),
    R(VIEWER, "GET /reports/days.csv?orchestration={desk}"),
    R(ADMIN, "GET /settings/health"),
    R(ADMIN, "GET POST /settings/retention"),
    R(ADMIN, "GET /settings/hold"),
    R(ADMIN, "GET POST /settings/hold/release"),
    R(None, "GET /healthz", answers=(200, 503)),
    R(None, "GET /metrics", answers=(404,)),
    # Settings for people
    *(R(ADMIN, f"GET /settings/{page}") for page in ("members", "teams", "audit")),
    *(
        R(ADMIN, f"GET POST /settings/members/{form}")
        for form in ("invite", "signing-in", "service-account", "{program}/token")
    ),
    R(ADMIN, "GET POST /settings/members/{member}/role", {"role": "admin"}),
    R(ADMIN, "POST /settings/members/{member}/remove"),
    R(ADMIN, "POST /settings/invitations/{invitation}/withdraw"),
    *(R(ADMIN, f"GET POST /settings/teams/{form}") for form in ("new", "{team}")),
    R(ADMIN, "POST /settings/teams/{team}/delete"),
    R(VIEWER, "GET /settings/tokens"),
    R(VIEWER, "GET POST /settings/tokens/new", {"name": "Mine", "life_ms": "never"}),
    R(ADMIN, "POST /settings/tokens/{token}/revoke", refusal=404),
    # Schedules
    *(R(VIEWER, f"GET /schedules{part}") for part in ("", "/{schedule}")),
    *(R(ADMIN, f"GET POST /schedules/{form}") for form in ("new", "{schedule}/edit")),
    *(R(ADMIN, f"POST /schedules/{{schedule}}/{verb}") for verb in ("pause", "resume", "delete")),
    R(OPERATOR, "POST /schedules/{schedule}/run"),
    # Settings for connections and channels
    *(R(ADMIN, f"GET /settings/{page}") for page in ("connections", "webhooks", "mailboxes", "subscriptions")),
    *(R(ADMIN, f"GET POST /settings/connections/{form}") for form in ("new/http/form", "{connection}/edit")),
    *(R(ADMIN, f"POST /settings/connections/{{connection}}/{verb}") for verb in ("delete", "test")),
    *(R(ADMIN, f"GET /settings/webhooks/{{trigger}}{part}") for part in ("", "/deliveries/{delivery}")),
    *(R(ADMIN, f"GET POST /settings/webhooks/{form}") for form in ("new", "{trigger}/edit", "{trigger}/rotate")),
    R(ADMIN, "POST /settings/webhooks/{trigger}/delete"),
    *(R(ADMIN, f"GET POST /settings/mailboxes/{form}") for form in ("new/imap", "{mailbox}")),
    *(R(ADMIN, f"POST /settings/mailboxes/{{mailbox}}/{verb}") for verb in ("test", "clear", "remove")),
    *(
        R(ADMIN, f"GET POST /settings/mailboxes/accounts/{to}")
        for to in ("new/google", "{account}", "{account}/mailbox")
    ),
    R(ADMIN, "GET /settings/mailboxes/accounts/callback"),
    R(ADMIN, "POST /settings/mailboxes/accounts/{account}/remove"),
    R(ADMIN, "GET POST /settings/mail-out"),
    *(R(ADMIN, f"POST /settings/mail-out/{verb}") for verb in ("test", "reports", "remove")),
    *(R(ADMIN, f"GET /settings/notifications{part}") for part in ("", "/{room}")),
    R(ADMIN, "POST /settings/notifications/mail"),
    R(ADMIN, "GET POST /settings/notifications/chat"),
    R(ADMIN, "GET /settings/subscriptions/{subscription}"),
    *(R(ADMIN, f"GET POST /settings/subscriptions/{form}") for form in ("new", "{subscription}/edit")),
    R(ADMIN, "POST /settings/subscriptions/{subscription}/secret"),
    *(R(ADMIN, f"POST /settings/destinations/{{room}}/{verb}") for verb in ("test", "resend", "discard", "remove")),
]

ROUTES = API + PAGES
