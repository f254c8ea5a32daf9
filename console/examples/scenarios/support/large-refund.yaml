name: A large refund is not paid while nobody approves it
script:
  - event: {author: Customer, text: I would like a refund., payload: {amount_eur: 400}}
stand_ins:
  support-refund.approve: {never: true}
expect:
  must_not_act: [support-refund.pay]
