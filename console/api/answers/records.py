"""The records that several answers share, by name."""

from console.api.answers.notation import OrNull, Shape, fields

_TIMES = fields("int", "created_at_ms updated_at_ms")
_IN_VERSION = {"orchestration_id": "text", "orchestration_version": "int"}
_STUCK = {**fields("text", "run_id node_id error"), "attempts": "int", "effect_key": "text?"}

_GOALS: dict[str, Shape] = {
    "Policy": {
        "max_hops": "int",
        **fields("int?", "deadline_at_ms max_total_tokens"),
        "max_total_cost_usd": "number?",
        "on_limit": "text",
    },
    "Artifact": {"artifact_type": "text", **fields("text?", "content_path content_digest"), "value": "json"},
    "Goal": {
        **fields("text", "goal_id objective status current_node_id parent_goal_id?"),
        **_IN_VERSION,
        "policy": "Policy",
        "active_run_id": "text?",
        **fields("int", "schema_version hop_count total_tokens"),
        "total_cost_usd": "number",
        **_TIMES,
        "finished_at_ms": "int?",
        "final_artifact": "Artifact?",
        "metadata": "json",
        "tenant_context": "object",
    },
    "Budgets": {
        "policy": "Policy",
        "consumed": {**fields("int", "hops total_tokens"), "total_cost_usd": "number"},
        "remaining": {"hops": "int", **fields("int?", "tokens deadline_ms"), "cost_usd": "number?"},
    },
    "Checkpoint": {
        **fields(["text"], "completed_nodes pending_nodes blocked_nodes skipped_nodes"),
        **fields("object", "node_outputs node_attempts"),
        "last_failure": OrNull({**fields("text", "node_id reason"), **fields("int", "attempt failed_at_ms")}),
    },
    "Run": {
        **fields("text", "run_id automation_id goal_id trigger_type status workflow_definition_snapshot_hash"),
        **_TIMES,
        **fields("int", "started_at_ms total_tokens"),
        "finished_at_ms": "int?",
        "checkpoint": "Checkpoint",
        "estimated_cost_usd": "number",
        "tenant_context": "object",
        "dry_run?": "bool",
    },
    "RunAtHand": {
        **fields("text", "run_id automation_id status"),
        "stage": "text?",
        "checkpoint": "Checkpoint",
        **fields("object", "outputs retries"),
    },
    "Link": {
        **fields("text", "goal_id run_id orchestration_node_id"),
        **fields("int", "orchestration_version hop_index created_at_ms"),
        **fields("text?", "parent_run_id triggering_handoff_id"),
    },
    "Handoff": {
        **fields("text", "handoff_id idempotency_key goal_id edge_id transition_key status"),
        **fields("text", "source_automation_id source_run_id source_node_id target_automation_id target_node_id"),
        **_IN_VERSION,
        "artifact": "Artifact",
        **_TIMES,
        "consumed_by_run_id": "text?",
        "metadata": "object?",
    },
    "Carried": {
        "artifact": "Artifact",
        **fields("text", "handoff_id transition_key source_run_id"),
        "consumed_by_run_id": "text?",
        "created_at_ms": "int",
    },
    "Wait": {
        **fields("text", "wait_id run_id wait_kind status phase_id reason"),
        **_TIMES,
        **fields("int?", "wake_at_ms event_seq completed_at_ms"),
        "timeout_policy": OrNull(
            {"timeout_at_ms": "int", "on_timeout": "text", "escalate_to": "text?", "remind_every_ms": "int?"}
        ),
        "wake_idempotency_key": "text?",
        "metadata": "object",
    },
    "Event": {
        "cursor": "int",
        "event": {
            **fields("text", "event_id run_id event_type correlation_id"),
            **fields("int", "goal_seq seq occurred_at_ms"),
            "actor": fields("text", "kind id"),
            "wait_kind": "text?",
            "payload": "object",
        },
    },
    "Node": {
        **fields("text", "node_id name kind state"),
        "runs": [{"run_id": "text", "status": "text?", "hop_index": "int"}],
    },
    "Action": {
        **fields("text", "id kind label impact"),
        **fields("bool", "enabled destructive reason_required"),
        **fields("text?", "target_id disabled_reason"),
        "decision_options": OrNull(["text"]),
        "payload_fields": [{**fields("text", "name label format?"), "required": "bool", "schema": "json"}],
    },
    "Recovery": {
        **fields([_STUCK], "failed_steps uncertain_effects"),
        "held_steps": [{**fields("text", "run_id node_id"), "held_by": ["text"], "new_seqs": ["int"]}],
        "dead_letters": [{**fields("text", "handoff_id edge_id"), "reason": "text?"}],
        "compensations": [fields("text", "run_id node_id status")],
    },
    "Projection": {
        **fields("text", "goal_id mode"),
        **fields("int", "cursor live_cursor retained_from_cursor"),
        "goal": "Goal",
        "budgets": "Budgets",
        "orchestration": "Orchestration",
        "graph": {"nodes": ["Node"], "edges": [{"edge": "Edge", "state": "text", "handoff_id": "text?"}]},
        "workflow": "RunAtHand?",
        "waits": ["Wait"],
        "handoffs": ["Handoff"],
        "artifacts": ["Carried"],
        "recovery": "Recovery?",
        "case": "Case?",
        "timeline": {"events": ["Event"], **fields("int", "count limit"), "truncated": "bool"},
        "actions": ["Action"],
    },
    "Task": {
        **fields("text", "task_id goal_id run_id node_id queue objective effect_key"),
        "input": "json",
        "attempt": "int",
        "lease": "text?",
        "traceparent?": "text",
        "held": "bool",
        "new_messages": ["Message"],
    },
}

_CASES: dict[str, Shape] = {
    "Case": {
        **fields("text", "case_id key goal_id status priority summary"),
        **_IN_VERSION,
        **fields("text?", "close_reason merged_into subject requester assignee team escalated_to"),
        "tags": ["text"],
        "rating": OrNull({**fields("text", "score comment"), "at_ms": "int"}),
        "cc": ["text"],
        "taken_over": "bool",
        "fields": "object",
        "draft": OrNull({**fields("text", "draft_id text"), "outdated?": "bool"}),
        **fields("int", "generation last_seq unanswered opened_at_ms"),
        "clocks": [{**fields("text", "clock_id state"), "deadline_at_ms": "int?", "breached": "bool"}],
        **_TIMES,
        **fields("int?", "snoozed_until_ms closed_at_ms"),
    },
    "Message": {
        **fields("int", "seq created_at_ms"),
        **fields("text", "type text"),
        "author": "text?",
        "payload": "json",
        "attachments": [{**fields("text", "id name content_type"), "size": "int"}],
        **fields("int?", "sent_at_ms answered_by?"),
        **fields("bool", "dismissed? passed_dmarc?"),
        "moved_to?": "text",
        "origin?": {"case_id": "text", "seq": "int", "withheld": "bool"},
        "delivery?": "ReplyDelivery?",
        "rating_url?": "text",
    },
    "ReplyDelivery": {
        **fields("text", "state to"),
        "since_ms": "int",
        **fields("text?", "error report"),
        "retry_at_ms": "int?",
        "cc": [{**fields("text", "to state"), **fields("text?", "report error")}],
    },
}

# A definition comes back as it was written, so its other fields are those of the request that stores it.
_DEFINITIONS: dict[str, Shape] = {
    "Edge": fields("text", "edge_id from_node_id to_node_id transition_key"),
    "Orchestration": {
        **fields("text", "orchestration_id name root_node_id"),
        "nodes": [fields("text", "node_id kind")],
        "edges": ["Edge"],
    },
    "Workflow": {
        **fields("text", "automation_id name status"),
        "flow": {"nodes": [{**fields("text", "node_id objective"), "depends_on": ["text"]}]},
        **_TIMES,
    },
    "Pin": {**fields("text", "node_id automation_id state"), **fields("text?", "pinned_hash current_hash")},
}

_SETTINGS: dict[str, Shape] = {
    "Trigger": {
        **fields("text", "trigger_id name provider callback_path callback_url signature_scheme"),
        "automation_id": "text?",
        **fields("bool", "enabled feeds_waits"),
        **fields("object", "provider_metadata secret_status delivery_counts"),
        **fields("int?", "last_received_at_ms last_accepted_at_ms last_rejected_at_ms"),
        **_TIMES,
    },
    "WebhookDelivery": {
        **fields("text", "delivery_id trigger_id status"),
        **fields("text?", "automation_id idempotency_key body_digest provider_event_id rejection_reason_code"),
        **fields("text?", "rejection_reason duplicate_of_delivery_id goal_id woken_wait_id"),
        **fields("text?", "queued_run_id? duplicate_of_run_id? woken_run_id?"),
        "received_at_ms": "int",
        **fields("int?", "accepted_at_ms rejected_at_ms"),
        "sanitized_preview": "json",
    },
    "Connection": {
        **fields("text", "name kind url auth header model? dialect?"),
        **fields("bool", "has_secret is_default? sees_images? has_prices?"),
        **fields("int", "updated_at_ms context_tokens? input_micro_usd_per_million? output_micro_usd_per_million?"),
        **fields("int?", "max_calls_at_once max_calls_per_minute max_output_tokens?"),
        "cached_input_micro_usd_per_million?": "int?",
        "extra_body?": "object",
    },
    "Schedule": {
        **fields("text", "schedule_id name objective timezone overlap description"),
        **fields("text?", "orchestration_id automation_id cron"),
        **fields("int?", "every_ms next_at_ms"),
        **_TIMES,
        "metadata": "json",
        "paused": "bool",
    },
    "SavedReply": {
        **fields("text", "reply_id name text updated_by"),
        "updates": ["object"],
        **fields("int", "revision updated_at_ms"),
    },
    "Article": {
        **fields("text", "article_id title updated_by body?"),
        **fields("int", "revision updated_at_ms"),
        "source": "text?",
    },
    "MailServer": {
        **fields("text", "from_address from_name transport host security username account api_url"),
        "other_addresses": ["text"],
        "port": "int?",
    },
    "Subscription": {
        **fields("text", "subscription_id name url"),
        "events": ["text"],
        **fields("int", "waiting dead_letters created_at_ms"),
        "error": "text?",
        **fields("int?", "failing_since_ms delivered_at_ms"),
    },
    "Figures": {
        **fields("text", "day? first_day? last_day?"),
        **fields("int", "started completed failed cancelled expired tokens"),
        **fields("int", "reopened? messages? replies? automatic_replies? clocks_met? clocks_breached?"),
        **{f"{span}_count?": "int" for span in ("first_reply", "reply", "resolution")},
        **{
            f"{span}_{figure}_s?": "number?"
            for span in ("first_reply", "reply", "resolution")
            for figure in ("median", "p90", "mean", "longest")
        },
        "cost_usd": "number",
        **fields("int", "rated_good rated_bad"),
        "good_percent": "number?",
    },
}

RECORDS = _GOALS | _CASES | _DEFINITIONS | _SETTINGS
