# One short turn of the loop, for two cores. The gate is the ordinary one.
run:
  finetune_every: 10
collector:
  pushes: 8
finetune:
  minutes: 2
  synthetic_scenes: 30
