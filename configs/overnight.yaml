# jostle run STORE --hours 14 --config configs/overnight.yaml
run:
  finetune_every: 100
collector:
  pushes: 16
  grasps: 3
  sim:
    objects: null  # A folder of your own URDFs or meshes, in metres.
finetune:
  minutes: 30
  synthetic_scenes: 200
