"""Match points to the exemplars of a class, by ICP from several starts."""

from functools import cache
from typing import Any

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import JostleError
from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import transform
from jostle.vision.shapes.exemplars import EXEMPLARS
from jostle.vision.shapes.solids import Shape

_POINTS = 60
_SURFACE_POINTS = 250
_STEPS = 4
_MAX_STARTS = 3


@cache
def open3d() -> Any:
    """Import Open3D, which takes two seconds to load and needs some system libraries."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise JostleError(
            f"Open3D does not load ({error}); on Debian or Ubuntu, run: sudo apt-get install "
            "libgl1 libegl1 libgomp1 libx11-6 libudev1 libusb-1.0-0"
        ) from error
    return open3d


def best_exemplar(kind: ShapeClass, points: Array, starts: list[Shape]) -> Shape:
    """Find the exemplar and pose that leave the points nearest to its surface."""
    icp = open3d().pipelines.registration
    source = _cloud(points[:: 1 + len(points) // _POINTS])
    steps = icp.ICPConvergenceCriteria(max_iteration=_STEPS)
    matches = []
    for solid, target in zip(EXEMPLARS[kind], _exemplar_clouds(kind), strict=True):
        for start in starts[:_MAX_STARTS]:
            T_shape_world = np.linalg.inv(start.T_world_shape)
            found = icp.registration_icp(source, target, 1.0, T_shape_world, criteria=steps)
            T = np.linalg.inv(found.transformation)
            matches.append(Shape(kind, solid, transform(T[:3, :3], T[:3, 3])))
    return min(matches, key=lambda shape: float(np.abs(shape.distance(points)).mean()))


@cache
def _exemplar_clouds(kind: ShapeClass) -> list[Any]:
    clouds = []
    for solid in EXEMPLARS[kind]:
        spacing = 0.005 * (len(solid.surface(0.005)[0]) / _SURFACE_POINTS) ** 0.5
        clouds.append(_cloud(solid.surface(spacing)[0]))
    return clouds


def _cloud(points: Array) -> Any:
    return open3d().geometry.PointCloud(open3d().utility.Vector3dVector(points.astype(float)))
