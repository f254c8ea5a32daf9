name: A customer who stays silent is asked once, and the case closes
length_ms: 10 d
script:
  - event: {author: Customer, text: I forgot my password.}
expect:
  path: [inbox, triage, answer, inbox, nudge, last_call, solved]
  status: completed
