# A Franka and a RealSense. docs/real-cell.md goes from here to the first night.
# Fill in each null, and check each number against your own table. Places are in metres from the
# robot's base: x forwards, y to its left, z up.
run:
  finetune_every: 30
collector:
  arm:
    type: franka
    address: null  # Of the control box.
  camera:
    type: realsense
    serial: null  # On its underside. `rs-enumerate-devices -s` lists it too.
  robot:
    model: null  # fr3 or panda.
    table_height: null  # 0 if the base is bolted straight to the table; -0.02 on a 2 cm plate.
    # The fingers never leave this box. It must reach down to the table, and be all table there.
    workspace: null  # Such as {low: [0.2, -0.44, -0.02], high: [0.8, 0.4, 0.55]}.
    # Whatever else the arm could reach, elbow included: the camera's stand, walls, shelves.
    keep_out: null  # Such as [{low: [0.88, -0.1, -0.1], high: [1.1, 0.1, 1.0]}], or [] for nothing.
    park: [0.27, -0.25, 0.42]  # In the workspace, and not between the camera and the objects.
    fingers: {extra_length: 0, width: 0.021, thickness: 0.0145}  # Franka's own.
  pushes: 16
  grasps: 3
  reset:
    supply_width: 0.24
    margin: 0.08
finetune:
  minutes: 30
  synthetic_scenes: 200
