"""Orders of grasps, best first: by quality, or by either ranking of Lin et al."""

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.grasping.candidates import GraspPlan
from jostle.grasping.settings import Ranking
from jostle.robot import kinematics

_QUATERNION_WEIGHTS = (1.0, 1.0, 0.1)
"""These weigh x, y and z of the turn from pointing down. The paper says only that all are positive,
and favour an upright hand."""
_SHORTLIST = 10


def ranked(grasps: list[GraspPlan], ranking: Ranking, base: Array) -> list[GraspPlan]:
    """Return the grasps, best first. `base` is the position of the arm's base."""
    if ranking in ("quality", "top-down") or not grasps:
        return sorted(grasps, key=lambda grasp: -grasp.quality)
    near = _score(np.array([np.linalg.norm(grasp.position - base) for grasp in grasps]))
    down = kinematics.pointing_down(-np.pi / 2)
    turns = Rotation.from_matrix([down.T @ grasp.rotation for grasp in grasps])
    upright = _score(np.abs(turns.as_quat()[:, :3]) @ _QUATERNION_WEIGHTS)
    if ranking == "mc":
        order = np.argsort(-(0.5 * upright + 0.5 * near), kind="stable")
    else:  # The nearest ten by uprightness and, should none be feasible, the next ten.
        places = np.argsort(np.argsort(-near, kind="stable"))
        order = np.lexsort((-upright, places // _SHORTLIST))
    return [grasps[index] for index in order]


def _score(costs: Array) -> Array:
    return 1 - (costs - costs.min()) / max(np.ptp(costs), 1e-12)
