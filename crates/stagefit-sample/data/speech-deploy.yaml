# Text to phonemes, then phonemes to audio. Both run on the CPU.
stages:
  - stage_id: 0
    enforce_eager: false
  - stage_id: 1
    enforce_eager: false
