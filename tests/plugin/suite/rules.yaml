rules:
  - type: forbid_text
    words: [Payment failed]
  - type: expect_text
    text: Order confirmed
