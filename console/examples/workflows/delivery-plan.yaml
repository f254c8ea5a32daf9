automation_id: delivery-plan
name: Plan
description: Turns the objective into a first plan.
status: active
flow:
  nodes:
    - node_id: draft
      objective: Draft the plan
      depends_on: []
      action:
        kind: set
        value:
          round: 1
          approach: '{{ goal.objective }}'
