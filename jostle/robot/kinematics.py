"""The Panda's and the FR3's kinematics. Functions take any leading batch dimensions."""

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform

_SHOULDER, _UPPER_ARM, _ELBOW, _FOREARM, _WRIST = 0.333, 0.316, 0.0825, 0.384, 0.088
_TOOL = 0.107 + 0.1034
# Modified Denavit-Hartenberg rows (a, d, alpha). The last is the frame between the fingertips.
_DH = (
    (0, _SHOULDER, 0),
    (0, 0, -np.pi / 2),
    (0, _UPPER_ARM, np.pi / 2),
    (_ELBOW, 0, np.pi / 2),
    (-_ELBOW, _FOREARM, -np.pi / 2),
    (0, 0, np.pi / 2),
    (_WRIST, 0, np.pi / 2),
    (0, _TOOL, 0),
)
_LINKS = np.array(
    [
        transform(Rotation.from_euler("x", alpha).as_matrix(), (a, 0, 0))
        @ transform(np.eye(3), (0, 0, d))
        for a, d, alpha in _DH
    ]
)
_MOVED = np.array([1, 1, 0, 1, 1, 1, 1])[:, None]
_DAMPING = 1e-6 * np.eye(7)


def link_poses(joints: Array) -> Array:
    """Return `T_world_link` of links 1 to 7 and then of the grasp frame, as (..., 8, 4, 4)."""
    angles = np.concatenate([joints, np.full_like(joints[..., :1], -np.pi / 4)], axis=-1)
    turns = np.zeros((*angles.shape, 4, 4))
    turns[..., 0, 0] = turns[..., 1, 1] = np.cos(angles)
    turns[..., 1, 0], turns[..., 0, 1] = np.sin(angles), -np.sin(angles)
    turns[..., 2, 2] = turns[..., 3, 3] = 1
    poses = _LINKS @ turns
    for link in range(1, 8):
        poses[..., link, :, :] = poses[..., link - 1, :, :] @ poses[..., link, :, :]
    return poses


def pointing_down(yaw: float) -> Array:
    """Return the grasp frame's rotation when it approaches from above, and closes along `yaw`."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[-sin, cos, 0], [cos, sin, 0], [0, 0, -1]])


def easier_way_round(position: Array, rotation: Array) -> Array:
    """Turn a grasp half round its approach, if that leaves the wrist nearer its middle."""
    neutral = pointing_down(np.arctan2(position[1], position[0]) - np.pi / 4)
    return rotation if (neutral * rotation)[:, :2].sum() >= 0 else rotation * (-1, -1, 1)


def nearest_yaw(position: Array, yaw: float) -> float:
    """Return the yaw of the same closing line that leaves the wrist nearer its middle."""
    neutral = np.arctan2(position[1], position[0]) - np.pi / 2
    return float(neutral + (yaw - neutral + np.pi / 2) % np.pi - np.pi / 2)


def top_down_joints(position: Array, yaw: Array | float) -> Array:
    """Return (..., 7) joints that point the hand down at `position`, closing along `yaw`.

    With joints 3 and 5 at zero the arm is two links in an upright plane, solved elbow up by the
    law of cosines. The result is NaN where the position is out of reach.
    """
    x, y, z = np.moveaxis(position, -1, 0)
    out, up = np.hypot(x, y) - _WRIST, z + _TOOL - _SHOULDER
    upper, lower, span = np.hypot(_UPPER_ARM, _ELBOW), np.hypot(_FOREARM, _ELBOW), np.hypot(out, up)
    with np.errstate(invalid="ignore", divide="ignore"):
        at_shoulder = np.arccos((upper**2 + span**2 - lower**2) / (2 * upper * span))
        at_wrist = np.arccos((lower**2 + span**2 - upper**2) / (2 * lower * span))
    lean = np.arctan2(out, up)
    shoulder = lean - at_shoulder - np.arctan2(_ELBOW, _UPPER_ARM)
    forearm = lean + at_wrist + np.arctan2(_ELBOW, _FOREARM)
    base, zero = np.arctan2(y, x), np.zeros_like(x)
    wrist = base - yaw - np.pi / 4
    return np.stack([base, shoulder, zero, shoulder - forearm, zero, forearm, wrist], axis=-1)


def inverse_kinematics(positions: Array, rotations: Array) -> Array:
    """Return (N, 7) joints, or NaN, for (N, 3) positions and (N, 3, 3) rotations of the hand.

    Joint 3 stays at zero, and the others are found by Newton steps from the top-down solution. So
    a pose always has the same joints, whatever the way there.
    """
    approach, closing = rotations[..., 2], rotations[..., 1]
    # The closing direction, were the hand swung to point down by the shortest way.
    level = closing[:, :2] + approach[:, :2] * closing[:, 2:] / (1.001 - approach[:, 2:])
    shoulder = np.array([0, 0, _SHOULDER - _TOOL])
    under = positions - _TOOL * (approach + np.array([0, 0, 1])) - shoulder
    under *= np.minimum(0.76 / np.linalg.norm(under, axis=1, keepdims=True), 1)
    joints = np.nan_to_num(top_down_joints(under + shoulder, np.arctan2(level[:, 1], level[:, 0])))
    errors, busy = np.zeros((len(joints), 6)), np.arange(len(joints))
    for _ in range(30):
        poses = link_poses(joints[busy])
        tips, axes = poses[:, 7, :3, 3], poses[:, :7, :3, 2]
        turn = Rotation.from_matrix(rotations[busy] @ poses[:, 7, :3, :3].mT, assume_valid=True)
        errors[busy] = np.column_stack([positions[busy] - tips, turn.as_rotvec()])
        linear = np.cross(axes, tips[:, None] - poses[:, :7, :3, 3])
        jacobian = np.concatenate([linear, axes], axis=2) * _MOVED
        damped = jacobian @ jacobian.mT + _DAMPING
        steps = np.linalg.solve(damped, jacobian @ errors[busy, :, None])[..., 0]
        largest = np.abs(steps).max(axis=1)
        joints[busy] += steps * np.minimum(0.4 / (largest[:, None] + 1e-12), 1)
        if not len(busy := busy[largest > 2e-4]):
            break
    joints[:, 6] = (joints[:, 6] + np.pi) % (2 * np.pi) - np.pi
    joints[np.abs(errors).max(axis=1) > 1e-3] = np.nan
    return joints
