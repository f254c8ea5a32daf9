automation_id: support-nudge
name: Nudge
description: Asks a customer who has been silent for three days whether all is well.
status: active
flow:
  nodes:
    - node_id: nudge
      objective: Ask whether all is well
      depends_on: []
      action:
        kind: reply
        text: Is there anything more that we can do? If we do not hear from you, we will close this request in four days.
