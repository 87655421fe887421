"""The Franka Panda's kinematics. Functions take any number of leading batch dimensions."""

import numpy as np

from jostle.core.arrays import Array

LOWER = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
UPPER = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])
TOP_SPEED = np.array([2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61])
WIDEST_OPENING = 0.08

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


def link_poses(joints: Array) -> Array:
    """(..., 8, 4, 4): `T_world_link` of links 1 to 7, then of the grasp frame."""
    angles = np.concatenate([joints, np.full_like(joints[..., :1], -np.pi / 4)], axis=-1)
    poses, T = [], np.eye(4)
    for (a, d, alpha), angle in zip(_DH, np.moveaxis(angles, -1, 0), strict=True):
        cos, sin = np.cos(alpha), np.sin(alpha)
        fixed = np.array(
            [[1, 0, 0, a], [0, cos, -sin, -d * sin], [0, sin, cos, d * cos], [0, 0, 0, 1]]
        )
        turn = np.tile(np.eye(4), (*angle.shape, 1, 1))
        turn[..., 0, 0] = turn[..., 1, 1] = np.cos(angle)
        turn[..., 1, 0], turn[..., 0, 1] = np.sin(angle), -np.sin(angle)
        poses.append(T := T @ fixed @ turn)
    return np.stack(poses, axis=-3)


def fingertips(joints: Array) -> Array:
    """(..., 3): the point midway between the fingertips."""
    return link_poses(joints)[..., -1, :3, 3]


def closing_yaw(joints: Array) -> float:
    """The `yaw` that `top_down_joints` was given for these joints."""
    return float(joints[0] - joints[6] - np.pi / 4)


def nearest_yaw(position: Array, yaw: float) -> float:
    """The same closing line, the way round that leaves the wrist nearer its middle."""
    neutral = np.arctan2(position[1], position[0]) - np.pi / 2
    return float(neutral + (yaw - neutral + np.pi / 2) % np.pi - np.pi / 2)


def top_down_joints(position: Array, yaw: Array | float) -> Array:
    """(..., 7) joints that point the hand down at `position`, closing along `yaw`.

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
