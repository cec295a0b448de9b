# A talker and a vocoder on one card. Each fills its fraction of the card.
stages:
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.2
  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.1
