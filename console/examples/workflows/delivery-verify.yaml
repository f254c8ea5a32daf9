automation_id: delivery-verify
name: Verify
description: Checks the result, and asks a person once the checks pass.
status: active
flow:
  nodes:
    - node_id: checks
      objective: Run the checks
      depends_on: []
      action:
        kind: set
        value:
          round: '{{ input.round }}'
          passed: '{{ input.round >= int(goal.metadata.?passes_in_round.orValue(2)) }}'
    - node_id: sign_off
      objective: Sign off the result
      depends_on: [checks]
      when: steps.checks.passed
      wait:
        kind: approval
        decisions: [approve, deny]
        timeout:
          expires_after_ms: 1 d
          on_timeout: remind
          remind_every_ms: 1 d
