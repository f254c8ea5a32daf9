automation_id: delivery-execute
name: Execute
description: A timer stands in for the work. Replace it with a task for your own worker.
status: active
flow:
  nodes:
    - node_id: work
      objective: Carry out the plan
      depends_on: []
      wait:
        kind: timer
        delay_ms: 5 s
    - node_id: report
      objective: Report the result
      depends_on: [work]
      action:
        kind: set
        value:
          round: '{{ input.round }}'
          done: '{{ input.approach }}'
