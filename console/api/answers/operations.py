"""What each operation answers, by its view's name."""

from dataclasses import dataclass

from console.api.answers.notation import Shape, fields, schema_of
from console.api.answers.records import RECORDS
from orchestrations.spec.documents import Json


@dataclass(frozen=True)
class _Answer:
    shape: Shape
    statuses: tuple[int, ...] = (200,)
    content_type: str = "application/json"


def _listing(name: str, item: Shape, **more: Shape) -> Shape:
    return {name: [item], "count": "int", **more}


def _of_goal(name: str, item: Shape, **more: Shape) -> Shape:
    return _listing(name, item, goal_id="text", **more)


def _deleted(name: str) -> Shape:
    return {**fields("bool", "ok deleted"), name: "text"}


_STANDING = {**fields("text", "goal_id status"), "budgets": "Budgets"}
_GOAL = {"goal": "Goal", **_STANDING}
_TAKEN = {"case": "Case", **fields("bool", "created duplicate")}
_CUSTOMER = {**fields("text", "customer_id address name"), "fields": "object", "notes": "text?", "blocked": "bool"}
_CUSTOMER |= {"created_at_ms": "int"}
_BLOCKED_MAIL = {**fields("text", "mail_id customer_id address subject preview"), "received_at_ms": "int"}
_REPORTED = fields("text", "task_id outcome")
_VERSION = {"orchestration": "Orchestration", **fields("text", "orchestration_id status"), "version": "int"}
_VERSION |= {"updated_at_ms": "int", "warnings?": ["text"]}
_OF_A_GOAL = {"goal_id": "text", **fields("text?", "case_id key")}
_PAGED = {**fields("int", "checked total"), "next_cursor": "text?"}
_OVERRIDE = {"reason": "text", "failed_scenarios": ["text"]}
_OCCURRENCE = {"at_ms": "int", "count": "int?", "outcome": "text", **fields("text?", "reason goal_id run_by")}
_SCHEDULE = {"schedule": "Schedule", "history": [_OCCURRENCE]}
_ERROR = fields("text", "error detail")

_ANSWERS: dict[str, Shape] = {
    "health": {"ready": "bool"},
    "mcp": {"jsonrpc": "text", "id": "json", "result?": "object", "error?": "object"},
    **fields(_Answer("text", content_type="text/event-stream"), "stream_events stream_run_events"),
    **fields(_Answer("text", content_type="application/octet-stream"), "download_original download_attachment"),
    **fields({"held_since_ms": "int?", "waiting": ["object"]}, "get_hold release_hold"),
    # Goals
    "start_goal": _Answer({**_GOAL, "root_run_id": "text", "replayed": "bool"}, (200, 201)),
    "list_goals": _listing("goals", "Goal"),
    "get_goal": _GOAL,
    "get_projection": "Projection",
    "get_graph": {
        **_STANDING,
        **fields("text", "orchestration_id current_node_id"),
        "orchestration_version": "int",
        "current_workflow": "RunAtHand?",
        "nodes": ["Node"],
        "edges": ["Edge"],
    },
    "get_budgets": _STANDING,
    "list_runs": _of_goal("runs", {"link": "Link", "run": "Run"}, active_run_id="text?"),
    "list_handoffs": _of_goal("handoffs", "Handoff"),
    "list_artifacts": _of_goal("artifacts", "Carried", final_artifact="Artifact?"),
    "list_waits": _of_goal("waits", "Wait"),
    **fields({"goal_id": "text", "wait": "Wait"}, "get_wait resolve_wait"),
    "get_value": {"value": "json"},
    "list_events": _of_goal("events", "Event", last_cursor="int?", event_source="text"),
    "emit_transition": _Answer(
        {
            **fields("text", "outcome commit?"),
            "handoff": "Handoff",
            "goal": "Goal",
            "downstream_run_id?": "text?",
            "link?": "Link?",
        },
        (200, 202),
    ),
    "decide_handoff": {"handoff": "Handoff"},
    **fields({"goal": "Goal", "outcome": "text"}, "complete_goal pause_goal resume_goal"),
    "cancel_goal": {
        **_GOAL,
        "outcome": "text",
        "cancelled_run_id": "text?",
        **fields(["text"], "cancelled_wait_ids dead_lettered_handoff_ids"),
    },
    "upgrade_goal": {"goal": "Goal"},
    "dispatch_action": {
        "goal": "Goal",
        "action": {"id": "text", "result": {"outcome": "text"}},
        "projection_cursor": "int",
        "projection": "Projection",
    },
    # Tasks and runs
    "list_tasks": _listing("tasks", "Task"),
    "claim_task": {"task": "Task?"},
    "exchange_tasks": {
        "results": [{"task_id": "text", **fields("text", "outcome? error? detail?"), "status?": "int"}],
        "tasks": ["Task"],
    },
    "complete_task": {**_REPORTED, "detail?": "text", "task?": "Task?"},
    **fields(_REPORTED, "fail_task renew_lease"),
    "get_run": {"run": "Run"},
    **fields(
        {"ok": "bool", "outcome": "text", "run": "Run"},
        "pause_run resume_run cancel_run recover_run repair_step retry_step pass_step requeue_step",
    ),
    "preview_requeue": {
        "ok": "bool",
        "run_id": "text",
        "preview": {"node_id": "text", **fields(["text"], "reset_nodes acted_nodes")},
    },
    "run_now": {**fields("bool", "ok dry_run"), "run": "Run"},
    "list_workflow_runs": _listing("runs", "Run"),
    # Cases
    "send_mail": _Answer({**_TAKEN, "case": "Case?", "blocked?": "bool"}, (202,)),
    "send_event": _Answer(_TAKEN, (202,)),
    "open_case": _Answer(_TAKEN, (200, 201)),
    **fields({"case": "Case"}, "update_case get_case"),
    "redact_message": {**fields("bool", "redacted scrub_pending"), "also_changed": ["int"]},
    "list_cases": _listing("cases", "Case"),
    "erase_case": fields("bool", "erased scrub_pending"),
    "list_customers": _listing("customers", _CUSTOMER),
    **fields({"customer": _CUSTOMER}, "save_customer get_customer change_customer"),
    "erase_customer": {**fields("bool", "erased scrub_pending"), "cases": "int"},
    "list_customers_cases": _listing("cases", "Case"),
    "list_blocked_mail": {"mails": [_BLOCKED_MAIL], "total": "int"},
    "let_mail_in": {**_TAKEN, "case": "Case?"},
    "delete_blocked_mail": _deleted("mail_id"),
    "list_messages": _listing("messages", "Message"),
    "resend_reply": {"delivery": "ReplyDelivery"},
    # Definitions
    **fields(
        {"automation": "Workflow", "definition_hash": "text", "warnings": ["text"]},
        "create_workflow get_workflow change_workflow pause_workflow resume_workflow",
    ),
    "list_workflows": _listing("automations", "Workflow"),
    "delete_workflow": _deleted("automation_id"),
    **fields(_Answer(_VERSION, (201,)), "create_draft publish_draft"),
    **fields(_VERSION, "replace_draft archive_orchestration get_version"),
    "list_orchestrations": _listing(
        "orchestrations",
        {
            **fields("text", "orchestration_id name"),
            "draft": {"status": "text", "updated_at_ms": "int"},
            "latest_published_version": "int?",
            "published_versions": [fields("int", "version published_at_ms")],
        },
    ),
    "get_orchestration": {"orchestration_id": "text", "draft": "Orchestration", "latest_published": "Orchestration?"},
    "refresh_references": {"orchestration": "Orchestration", "refreshed_node_ids": ["text"]},
    "stale_references": {"orchestration_id": "text", "references": ["Pin"], "stale_count": "int"},
    "validate_draft": {
        "orchestration_id": "text",
        "version": "int",
        "report": {"valid": "bool", "issues": [fields("text", "code message")]},
        "stale_references": ["Pin"],
        "warnings?": ["text"],
    },
    "list_warnings": {"warnings": ["text"]},
    "dry_run_transition": {"allowed": "bool", "issues": [{"code": "text"}], **fields("object", "edge? target?")},
    "list_versions": _listing(
        "versions",
        {**fields("int", "version published_at_ms"), "name": "text", "metadata": "json", "override?": _OVERRIDE},
        orchestration_id="text",
    ),
    "get_definitions": {**fields(["object"], "orchestrations workflows scenarios"), "tied_scenarios": ["text"]},
    "apply_definitions": {"changes": [{**fields("text", "kind id what"), "details": ["text"]}]},
    # Changing them
    "rehearse": {"goal": "Goal?", "case": "Case?", "messages": ["Message"], "path": ["text"], "events": ["Event"]},
    "backtest_draft": {
        "results": [
            {
                **_OF_A_GOAL,
                "verdict": "text",
                "differences": fields("object", "path? replies? breaches? hops?"),
                **fields("text?", "unknown_because stuck_because"),
                "against_version": "int?",
                "can_ask_model": "bool",
            }
        ],
        **_PAGED,
        "live?": "object?",
    },
    "try_draft": {
        "seqs": ["int"],
        "deeds": ["object"],
        "tokens": "int",
        "cost_usd": "number?",
        "went_straight": "bool",
    },
    "upgrade_open_goals": {
        "results": [{**_OF_A_GOAL, "from_version": "int", "outcome": "text", "reason": "text?"}],
        **_PAGED,
    },
    # Schedules
    "create_schedule": _Answer(_SCHEDULE, (201,)),
    "list_schedules": _listing("schedules", "Schedule"),
    **fields(_SCHEDULE, "get_schedule change_schedule pause_schedule resume_schedule"),
    "delete_schedule": {"deleted": "bool", "schedule_id": "text"},
    "run_schedule_now": {"goal_id": "text", "replayed": "bool"},
    "list_schedule_times": {"times_ms": ["int"]},
    # Webhooks
    "list_triggers": _listing("triggers", "Trigger"),
    **fields({"trigger": "Trigger"}, "get_trigger change_trigger disable_trigger"),
    **fields({"trigger": "Trigger", "new_secret": "text", "secret_one_time": "bool"}, "create_trigger rotate_secret"),
    "delete_trigger": _deleted("trigger_id"),
    "list_deliveries": _listing("deliveries", "WebhookDelivery", limit="int"),
    "get_delivery": {"delivery": "WebhookDelivery"},
    "receive_webhook": _Answer({"ok": "bool", **fields("text", "status delivery_id")}, (202,)),
    # Connections, articles and reports
    "create_connection": _Answer({"connection": "Connection"}, (201,)),
    "list_connections": _listing("connections", "Connection"),
    **fields({"connection": "Connection"}, "get_connection change_connection"),
    "delete_connection": _deleted("name"),
    "test_connection": {
        "ok": "bool",
        "detail": "text",
        "tools": ["text"],
        "checks": [{**fields("text", "name detail"), "ok": "bool"}],
    },
    "list_articles": {"articles": ["Article"], "total": "int"},
    "create_article": _Answer({"article": "Article"}, (201,)),
    **fields({"article": "Article"}, "get_article change_article"),
    "search_articles": {"hits": [fields("text", "article_id title excerpt")]},
    "import_articles": {**fields(["text"], "added updated unchanged"), "skipped": ["object"]},
    "delete_article": _deleted("article_id"),
    "list_saved_replies": {"saved_replies": ["SavedReply"]},
    "create_saved_reply": _Answer({"saved_reply": "SavedReply"}, (201,)),
    **fields({"saved_reply": "SavedReply"}, "get_saved_reply replace_saved_reply"),
    "delete_saved_reply": _deleted("reply_id"),
    "fill_saved_reply": {"update": {**fields("text", "type text"), "markdown": "bool", "then": ["object"]}},
    "get_report": {"summary": "Figures", "days": ["Figures"], **fields(["object"], "clocks workflows nodes groups?")},
    # Deliveries
    **fields({"mail_server": "MailServer?"}, "get_mail_server set_mail_server remove_mail_server"),
    **fields({"delivered": "bool", "error": "text?"}, "test_mail_server test_subscription"),
    "list_subscriptions": _listing("subscriptions", "Subscription", events="object"),
    "subscribe": _Answer({"subscription": "Subscription", "secret": "text"}, (201,)),
    **fields({"subscription": "Subscription"}, "get_subscription change_subscription"),
    "unsubscribe": {"subscription": "Subscription?"},
    "replace_secret": {"secret": "text"},
    "list_dead_letters": _listing("dead_letters", {**fields("text", "id error"), "position": "int", "body": "object"}),
    **fields({"count": "int"}, "resend_dead_letters discard_dead_letters"),
}


def describe(description: Json) -> None:
    """Adds the answers to an OpenAPI description, in which an operation's summary is its view's name in words."""
    description["components"]["schemas"] |= {f"{name}Record": schema_of(shape) for name, shape in RECORDS.items()}
    for operation in (operation for methods in description["paths"].values() for operation in methods.values()):
        if given := _ANSWERS.get(operation["summary"].lower().replace(" ", "_")):
            answer = given if isinstance(given, _Answer) else _Answer(given)
            content = {answer.content_type: {"schema": schema_of(answer.shape)}}
            operation["responses"] = {status: {"description": "Done", "content": content} for status in answer.statuses}
        refusal = {"application/json": {"schema": schema_of(_ERROR)}}
        operation["responses"]["default"] = {"description": "Refused, or not done", "content": refusal}
