# jostle run STORE --hours 14 --config configs/overnight.yaml
run:
  finetune_every: 100
collector:
  pushes: 16
  grasps: 3
  reset:
    by: robot  # Or respawn: the simulator builds each pile, which is faster.
    supply_width: 0.24
    margin: 0.08
  robot:
    workspace: {low: [0.21, -0.44, 0], high: [0.8, 0.4, 0.35]}
  sim:
    objects: null  # A folder of your own URDFs or meshes, in metres.
    table_objects: 10
    camera_position: [0.9, -0.02, 0.8]  # High enough to see the supply area too.
    camera_target: [0.52, -0.02, 0]
finetune:
  minutes: 30
  synthetic_scenes: 200
