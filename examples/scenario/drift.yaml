# Runs offline: everyframe scenario examples/scenario/drift.yaml
name: drift
vars:
  prompt: a slow drift over a painted landscape
  shake: 0

tools:
  generate:
    python: generate.py:generate

steps:
  - tool: generate
    args:
      prompt: ${vars.prompt}
      seed: 7
      shake: ${vars.shake}

gates:
  - type: video_judge
    tool: generate
    video: video.path
    # Fixed, so that two runs are held to the same brief whatever the generator is told.
    prompt: a slow drift over a painted landscape
    criteria: [motion_quality, temporal_coherence, visual_quality]
    threshold: ship
  - type: ci
    tool: generate
    video: video.path
    rules: rules.yaml
