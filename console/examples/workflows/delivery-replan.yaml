automation_id: delivery-replan
name: Replan
description: Revises the plan in the light of what was found.
status: active
flow:
  nodes:
    - node_id: revise
      objective: Revise the plan
      depends_on: []
      action:
        kind: set
        value:
          round: '{{ input.round + 1 }}'
          approach: '{{ goal.objective }}, mending: {{ input.finding }}'
