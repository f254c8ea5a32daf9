orchestration_id: assisted-shop
name: Support desk with a model and tools
description: The model also finds orders and refunds them, through an MCP connection named shop. A person approves a refund above 50, and any for a sender who has not passed DMARC.
root_node_id: inbox
nodes:
  - node_id: inbox
    name: Inbox
    position: {x: 0.0, y: 0.0}
    kind: wait
    wait:
      kind: inbox
  - node_id: answer
    name: Answer
    position: {x: 320.0, y: 0.0}
    kind: workflow
    automation_id: assisted-shop-answer
    allowed_transition_keys: [answered]
    accepts_artifact_types: []
    emits_artifact_types: []
  - node_id: solved
    name: Solved
    position: {x: 320.0, y: 160.0}
    kind: terminal
    outcome: complete
edges:
  - edge_id: inbox-message
    from_node_id: inbox
    to_node_id: answer
    transition_key: message
  - edge_id: inbox-solved
    from_node_id: inbox
    to_node_id: solved
    transition_key: solved
  - edge_id: answer-answered
    from_node_id: answer
    to_node_id: inbox
    transition_key: answered
    when: 'true'
goal_policy:
  max_hops: 20
  max_total_tokens: 2000000
  on_limit: pause_for_review
case:
  quiet_window_ms: 4 s
  max_wait_ms: 1 min
  idle_end_ms: 30 d
  adopt: at_rest
  clocks:
    - clock_id: reply
      starts: message
      stops: reply
      target_ms: 4 h
      by_priority: {high: 2 h, urgent: 30 min}
      ladder:
        - {offset_ms: -15 min, notify: assignee}
        - {offset_ms: 0, escalate_to: tier-2}
