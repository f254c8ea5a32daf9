orchestration_id: support
name: Support desk
description: Triages each burst of messages, answers or drafts, asks before a large refund, hands over to a person, and follows up on silence.
root_node_id: inbox
nodes:
  - node_id: inbox
    name: Inbox
    position: {x: 0.0, y: 120.0}
    kind: wait
    wait:
      kind: inbox
      timeout:
        expires_after_ms: 3 d
        on_timeout: resume
  - node_id: triage
    name: Triage
    position: {x: 280.0, y: 120.0}
    kind: workflow
    automation_id: support-triage
    allowed_transition_keys: [refund, known, other]
    accepts_artifact_types: []
    emits_artifact_types: []
  - node_id: refund
    name: Refund
    position: {x: 560.0, y: 0.0}
    kind: workflow
    automation_id: support-refund
    allowed_transition_keys: [settled]
    accepts_artifact_types: []
    emits_artifact_types: []
  - node_id: answer
    name: Answer
    position: {x: 560.0, y: 120.0}
    kind: workflow
    automation_id: support-answer
    allowed_transition_keys: [answered]
    accepts_artifact_types: []
    emits_artifact_types: []
  - node_id: acknowledge
    name: Pass to a person
    position: {x: 560.0, y: 240.0}
    kind: workflow
    automation_id: support-acknowledge
    allowed_transition_keys: [acknowledged]
    accepts_artifact_types: []
    emits_artifact_types: []
  - node_id: nudge
    name: Nudge
    position: {x: 0.0, y: 380.0}
    kind: workflow
    automation_id: support-nudge
    allowed_transition_keys: [nudged]
    accepts_artifact_types: []
    emits_artifact_types: []
  - node_id: last_call
    name: Four more days
    position: {x: 280.0, y: 380.0}
    kind: wait
    wait:
      kind: inbox
      timeout:
        expires_after_ms: 4 d
        on_timeout: resume
  - node_id: solved
    name: Solved
    position: {x: 560.0, y: 380.0}
    kind: terminal
    outcome: complete
edges:
  - edge_id: inbox-message
    from_node_id: inbox
    to_node_id: triage
    transition_key: message
  - edge_id: inbox-timeout
    from_node_id: inbox
    to_node_id: nudge
    transition_key: timeout
  - edge_id: triage-refund
    from_node_id: triage
    to_node_id: refund
    transition_key: refund
    when: steps.topic == 'refund'
  - edge_id: triage-known
    from_node_id: triage
    to_node_id: answer
    transition_key: known
    when: "!(steps.topic in ['person', 'other'])"
    artifact:
      topic: '{{ steps.topic }}'
      mentions: '{{ steps.mentions }}'
  - edge_id: triage-other
    from_node_id: triage
    to_node_id: acknowledge
    transition_key: other
    when: 'true'
    artifact:
      topic: '{{ steps.topic }}'
  - edge_id: refund-settled
    from_node_id: refund
    to_node_id: inbox
    transition_key: settled
    when: 'true'
  - edge_id: answer-answered
    from_node_id: answer
    to_node_id: inbox
    transition_key: answered
    when: 'true'
  - edge_id: acknowledge-acknowledged
    from_node_id: acknowledge
    to_node_id: inbox
    transition_key: acknowledged
    when: 'true'
  - edge_id: nudge-nudged
    from_node_id: nudge
    to_node_id: last_call
    transition_key: nudged
    when: 'true'
  - edge_id: last_call-message
    from_node_id: last_call
    to_node_id: triage
    transition_key: message
  - edge_id: last_call-reply
    from_node_id: last_call
    to_node_id: inbox
    transition_key: reply
  - edge_id: last_call-timeout
    from_node_id: last_call
    to_node_id: solved
    transition_key: timeout
case:
  quiet_window_ms: 4 s
  max_wait_ms: 1 min
  idle_end_ms: 30 d
  adopt: at_rest
  calendar:
    timezone: Europe/Berlin
    hours:
      mon: [[09:00, 17:00]]
      tue: [[09:00, 17:00]]
      wed: [[09:00, 17:00]]
      thu: [[09:00, 17:00]]
      fri: [[09:00, 17:00]]
    holidays: {country: DE, subdivision: BE}
  clocks:
    - clock_id: reply
      starts: message
      stops: reply
      target_ms: 4 h
      by_priority: {high: 2 h, urgent: 30 min}
      ladder:
        - {offset_ms: -15 min, notify: assignee}
        - {offset_ms: 0, escalate_to: tier-2}
    - clock_id: resolution
      starts: open
      stops: close
      target_ms: 40 h
      business_hours: true
      pause_for_customer: true
      ladder:
        - {offset_ms: -8 h, notify: assignee}
        - {offset_ms: 0, escalate_to: tier-2}
