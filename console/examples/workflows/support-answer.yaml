automation_id: support-answer
name: Answer a common question
description: Sends the standard answer. A person reviews it first if it is about a warranty, or withdraws a refund that may have been paid.
status: active
flow:
  nodes:
    - node_id: answers
      objective: Look up the standard answers
      depends_on: []
      action:
        kind: set
        value:
          exchange: We will gladly exchange it. Send it back with the return label from your parcel, and the replacement ships the day it arrives.
          password: Choose "Forgot password" on the sign-in page, and we will mail you a link that is good for an hour.
          delivery: Parcels take two to four working days. The tracking link is in your order confirmation.
          warranty: Everything that we sell or repair has a warranty of two years. Send us a photo of any fault, and we will mend or replace it for free.
          withdrawn: We have dropped your request for a refund, and your order stays as it is.
    - node_id: draft
      objective: Draft the reply
      depends_on: [answers]
      action:
        kind: set
        value:
          text: Thank you for writing. {{ steps.answers[input.topic] }}
    - node_id: send
      objective: Send the reply
      depends_on: [draft]
      action:
        kind: reply
        text: '{{ steps.draft.text }}'
        summary: Got the standard answer for the topic “{{ input.topic }}”.
        review: "{{ input.topic == 'warranty' || (input.topic == 'withdrawn' && (!('refund' in input.mentions) || has(case.fields.refunded))) }}"
