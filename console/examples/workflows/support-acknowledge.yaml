automation_id: support-acknowledge
name: Pass to a person
description: Says that we have the message, which stays unanswered until a person replies. A customer who asks for a person is handed over.
status: active
flow:
  nodes:
    - node_id: acknowledge
      objective: Acknowledge the message
      depends_on: []
      when: input.topic != 'person' && !case.recent.exists(m, m.type == 'reply')
      action:
        kind: reply
        text: Thank you, we have your message. One of us will answer you shortly.
        interim: true
    - node_id: promise
      objective: Say that a person takes over
      depends_on: []
      when: input.topic == 'person'
      action:
        kind: reply
        text: Of course. One of us takes over from here, and will answer you shortly.
        interim: true
    - node_id: escalate
      objective: Tell tier 2
      depends_on: [promise]
      action:
        kind: update
        update:
          type: escalate
          to: tier-2
    - node_id: hand_over
      objective: Switch automatic replies off
      depends_on: [escalate]
      action:
        kind: update
        update:
          type: take_over
