"""A robot pushes and grasps the objects on its table, and teaches itself to see them.

The names in `__all__` are the Python API: see docs/python.md. None of them imports Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jostle.api.dataset import Dataset
    from jostle.api.grasping import load_grasp_planner
    from jostle.api.labeling import load_labeler
    from jostle.api.reading import open_store, read_frames
    from jostle.api.segmenting import load_segmenter
    from jostle.core.errors import JostleError
    from jostle.core.frame import Calibration, Frame

__all__ = [
    "Calibration",
    "Dataset",
    "Frame",
    "JostleError",
    "load_grasp_planner",
    "load_labeler",
    "load_segmenter",
    "open_store",
    "read_frames",
]

_HOMES = {
    "Calibration": "core.frame",
    "Dataset": "api.dataset",
    "Frame": "core.frame",
    "JostleError": "core.errors",
    "load_grasp_planner": "api.grasping",
    "load_labeler": "api.labeling",
    "load_segmenter": "api.segmenting",
    "open_store": "api.reading",
    "read_frames": "api.reading",
}


def __getattr__(name: str) -> object:
    """Late, so that `jostle --help` waits for neither numpy nor torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'jostle' has no attribute {name!r}")
    return getattr(import_module(f"jostle.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
