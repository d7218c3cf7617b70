rules:
  - name: The order goes through
    type: expect_text
    text: Order confirmed
    by_s: 8
  - name: No error shows
    type: forbid_text
    words: [Payment failed]
    builtin: error_pages
  - name: Nothing freezes
    type: max_freeze_s
    seconds: 3
  - name: The page is never blank
    type: no_blank_frames
    after_s: 1
