automation_id: support-refund
name: Refund
description: A first refund of up to €50 is paid at once, and any other needs approval. The shop sends the amount with the message.
status: active
flow:
  nodes:
    - node_id: request
      objective: Note what is asked for
      depends_on: []
      action:
        kind: set
        value:
          customer: '{{ case.batch[0].author }}'
          euros: '{{ case.batch.filter(m, m.payload != null && has(m.payload.amount_eur)).map(m, m.payload.amount_eur)[?0].orValue(null) }}'
          says: "{{ case.batch.map(m, m.text).join('\\n') }}"
    - node_id: approve
      objective: Refund
      depends_on: [request]
      wait:
        kind: approval
        decisions: [approve, deny]
        needed_when: steps.request.euros == null || steps.request.euros > 50 || has(case.fields.refunded)
        timeout:
          expires_after_ms: 2 h
          on_timeout: escalate
          escalate_to: tier-2
    - node_id: pay
      objective: Pay out the refund
      depends_on: [approve]
      action:
        kind: task
        queue: billing
        input: '{{ steps.request }}'
      acts: true
      output_schema:
        type: object
        required: [reference]
        properties:
          reference:
            type: string
            title: Payment reference
    - node_id: confirm
      objective: Confirm the refund
      depends_on: [pay]
      action:
        kind: reply
        text: Your refund is on its way, under the reference {{ steps.pay.reference }}.
        summary: Refunded, reference {{ steps.pay.reference }}.
    - node_id: decline
      objective: Decline the refund
      depends_on: [approve]
      on_decision: [deny]
      action:
        kind: reply
        text: We have looked into it, and are sorry that we cannot refund this order. Reply here if we have missed something.
        summary: Asked for a refund, which was declined.
    - node_id: record
      objective: Note the refund on the case
      depends_on: [pay]
      action:
        kind: update
        update:
          type: set
          fields:
            refunded: '{{ steps.pay.reference }}'
