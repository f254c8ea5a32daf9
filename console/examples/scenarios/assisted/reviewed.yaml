name: The model's answer reaches the customer
script:
  - event: {author: Customer, text: "How long does delivery take?"}
stand_ins:
  assisted-answer.think: {value: {text: Two to four working days.}}
expect:
  replies:
    - contains: Two to four working days.
  breaches: []
