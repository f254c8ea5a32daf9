orchestration_id: delivery
name: Plan, execute, verify
description: Plans a change, carries it out and checks it, replanning until the checks pass. A person signs it off.
root_node_id: plan
nodes:
  - node_id: plan
    name: Plan
    position: {x: 0.0, y: 0.0}
    kind: workflow
    automation_id: delivery-plan
    allowed_transition_keys: [planned]
    accepts_artifact_types: []
    emits_artifact_types: [plan]
  - node_id: execute
    name: Execute
    position: {x: 280.0, y: 0.0}
    kind: workflow
    automation_id: delivery-execute
    allowed_transition_keys: [executed]
    accepts_artifact_types: [plan]
    emits_artifact_types: [result]
  - node_id: verify
    name: Verify
    position: {x: 560.0, y: 0.0}
    kind: workflow
    automation_id: delivery-verify
    allowed_transition_keys: [verified, replan]
    accepts_artifact_types: [result]
    emits_artifact_types: [evidence, findings]
  - node_id: replan
    name: Replan
    position: {x: 420.0, y: 160.0}
    kind: workflow
    automation_id: delivery-replan
    allowed_transition_keys: [replanned]
    accepts_artifact_types: [findings]
    emits_artifact_types: [plan]
  - node_id: done
    name: Done
    position: {x: 840.0, y: 0.0}
    kind: terminal
    outcome: complete
    final_artifact_type: evidence
edges:
  - edge_id: plan-planned
    from_node_id: plan
    to_node_id: execute
    transition_key: planned
    artifact_contract: {artifact_type: plan, required: true}
    when: 'true'
    artifact: '{{ steps.draft }}'
  - edge_id: execute-executed
    from_node_id: execute
    to_node_id: verify
    transition_key: executed
    artifact_contract: {artifact_type: result, required: true}
    when: 'true'
    artifact: '{{ steps.report }}'
  - edge_id: verify-verified
    from_node_id: verify
    to_node_id: done
    transition_key: verified
    artifact_contract: {artifact_type: evidence, required: true}
    when: steps.sign_off != null && steps.sign_off.decision == 'approve'
    artifact:
      checks: '{{ steps.checks }}'
      signed_off_by: '{{ steps.sign_off.actor }}'
  - edge_id: verify-replan
    from_node_id: verify
    to_node_id: replan
    transition_key: replan
    artifact_contract: {artifact_type: findings, required: true}
    when: 'true'
    artifact:
      round: '{{ input.round }}'
      finding: "{{ steps.checks.passed ? 'The reviewer asked for changes' : 'A check failed' }}"
  - edge_id: replan-replanned
    from_node_id: replan
    to_node_id: execute
    transition_key: replanned
    artifact_contract: {artifact_type: plan, required: true}
    when: 'true'
    artifact: '{{ steps.revise }}'
goal_policy:
  max_hops: 20
  on_limit: pause_for_review
