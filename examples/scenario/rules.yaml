rules:
  - {type: no_blank_frames}
  - {type: max_freeze_s, seconds: 0.5}
