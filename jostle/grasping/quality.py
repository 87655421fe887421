"""The factors of a grasp's quality, each from 0 to 1, for many grasps at once."""

import numpy as np

from jostle.core.arrays import Array
from jostle.grasping.contacts import Contacts
from jostle.grasping.objects import SeenObject
from jostle.vision.shapes.fitting import MAX_FIT_ERROR, Fit


def fitness(fit: Fit) -> float:
    """Rate how far a primitive can be believed about the sides that the camera cannot see."""
    return 1 - 0.4 * min(fit.error / MAX_FIT_ERROR, 1)


def hold(met: Contacts) -> Array:
    """Favour contacts deep on the pads, on faces that neither wedge the object out nor turn it."""
    deep = (1 - np.exp(-met.bite.clip(0) / 0.008)) * (1 - np.exp(-met.overlap.clip(0) / 0.005))
    return deep * np.exp(-((met.slope / 0.35) ** 2) - (met.skew / 0.6) ** 2)


def clearance(gaps: Array) -> Array:
    """Rate the (2, G) gaps between each finger and the object. A finger has as much room behind."""
    return 1 - np.exp(-((gaps.min(axis=0).clip(0) / 0.0035) ** 2.3))


def balance(positions: Array, rotations: Array, target: SeenObject) -> Array:
    """Favour grasps near the vertical through the centre of mass. Friction alone resists a twist
    about the closing line, so a lever across that line counts for more than one along it."""
    lever = (target.centre - positions) * (1, 1, 0)
    along = np.abs((lever * rotations[..., 1]).sum(axis=1))
    across = np.sqrt(np.maximum((lever**2).sum(axis=1) - along**2, 0))
    return np.exp(-across / 0.07 - along / 0.2)


def uprightness(rotations: Array) -> Array:
    """Favour an upright hand. A leaning one sweeps more of the pile, and is harder for the arm."""
    return 1 - 0.45 * np.linalg.norm(rotations[:, :2, 2], axis=1)


def prominence(target: SeenObject, objects: list[SeenObject]) -> float:
    """Favour what stands highest: it is in the hand's way, and may topple when others go. What
    something may be lying across goes last."""
    below = max(each.seen[:, 2].max() for each in objects) - target.seen[:, 2].max()
    crossed = any(target.is_under(each, 0.08) for each in objects if each is not target)
    return float(np.exp(-below / 0.2)) * (0.3 if crossed else 1)
