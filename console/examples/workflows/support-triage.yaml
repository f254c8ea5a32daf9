automation_id: support-triage
name: Triage
description: Finds the topic and the priority by keyword. The customer's latest message that names a topic decides.
status: active
flow:
  nodes:
    - node_id: mentions
      objective: Find the topics in each message
      depends_on: []
      action:
        kind: set
        value: "{{ case.batch.map(m, m.text.matches('(?i)real person|a human|a manager|complaint') ? 'person' : m.text.matches('(?i)exchange|wrong size') ? 'exchange' : m.text.matches('(?i)never mind|cancel that|no refund|(not|n.t) (want|need) (a|the) refund') ? 'withdrawn' : m.text.matches('(?i)refund|money back|charged twice') ? 'refund' : m.text.matches('(?i)warranty') ? 'warranty' : m.text.matches('(?i)password|sign in|log in') ? 'password' : m.text.matches('(?i)where is|tracking|delivery') ? 'delivery' : '').filter(t, t != '') }}"
    - node_id: topic
      objective: Choose the topic
      depends_on: [mentions]
      action:
        kind: set
        value: "{{ size(steps.mentions) == 0 ? 'other' : steps.mentions[size(steps.mentions) - 1] }}"
    - node_id: urgency
      objective: Judge how urgent it is
      depends_on: []
      action:
        kind: set
        value: "{{ case.batch.exists(m, m.text.matches('(?i)urgent|nobody .* can')) ? 'urgent' : case.batch.exists(m, m.text.matches('(?i)charged twice')) ? 'high' : 'normal' }}"
    - node_id: prioritise
      objective: Raise the priority
      depends_on: [urgency]
      when: steps.urgency != 'normal' && case.priority in ['low', 'normal']
      action:
        kind: update
        update:
          type: set
          priority: '{{ steps.urgency }}'
