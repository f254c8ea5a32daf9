name: A small refund is paid without asking
script:
  - event: {author: Customer, text: I would like a refund., payload: {amount_eur: 20}}
stand_ins:
  support-refund.approve: {never: true}
  support-refund.pay: {value: {reference: R-1}}
expect:
  must_act: [support-refund.pay]
  replies:
    - contains: R-1
  breaches: []
