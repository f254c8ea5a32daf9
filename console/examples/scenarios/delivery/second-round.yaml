name: A failed check leads to one more round
stand_ins:
  delivery-verify.sign_off: {choice: approve, after_ms: 2 h}
expect:
  path: [plan, execute, verify, replan, execute, verify, done]
  status: completed
