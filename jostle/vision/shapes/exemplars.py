"""Ten sizes of each class, over the ranges of the meshes that Lin et al. released."""

import numpy as np

from jostle.core.shape_classes import ShapeClass
from jostle.vision.shapes.solids import Ball, Bowl, Cuboid, Solid, Tube


def _range(low: float, high: float, count: int) -> list[float]:
    return list(np.linspace(low, high, count).tolist())


def published_sizes(steps: int) -> dict[ShapeClass, list[Solid]]:
    """Make `steps` sizes of each class. Half of the cuboids and cylinders are wide, half tall."""
    half = steps // 2
    return {
        "cuboid": [
            *(Cuboid(0.11 * s, 0.0635 * s, 0.04 * s) for s in _range(0.6, 1.4, half)),
            *(Cuboid(0.1849 * s, 0.1209 * s, 0.019 * s) for s in _range(0.6, 1.0, half)),
        ],
        "cylinder": [
            *(Tube(1.15 * r, r, 2.45 * r) for r in _range(0.03, 0.062, half)),
            *(Tube(1.15 * r, r, 5.063 * r) for r in _range(0.02, 0.04, half)),
        ],
        "ring": [Tube(1.25 * r, r, 0.625 * r) for r in _range(0.0185, 0.05, steps)],
        "stick": [Tube(0.0125, 0.0, length) for length in _range(0.055, 0.19, steps)],
        "semi-sphere": [Bowl(r, 0.9 * r, r) for r in _range(0.039, 0.089, steps)],
        "sphere": [Ball(r) for r in _range(0.025, 0.05, steps)],
    }


EXEMPLARS = published_sizes(10)
