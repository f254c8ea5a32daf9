name: Nothing is done until a person signs it off
length_ms: 7 d
stand_ins:
  delivery-verify.sign_off: {never: true}
expect:
  status: waiting
