"""A robot pushes and grasps the objects on its table, and teaches itself to see them."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jostle.core.frame import Calibration, Frame
    from jostle.core.segmenter import Segmenter

__all__ = ["Calibration", "Frame", "load_segmenter"]


def __getattr__(name: str) -> object:
    """Late, so that `jostle --help` does not wait for numpy."""
    if name not in ("Calibration", "Frame"):
        raise AttributeError(f"module 'jostle' has no attribute {name!r}")
    from jostle.core import frame

    return getattr(frame, name)


def load_segmenter(model: str | os.PathLike[str] = "msmformer", zoom: bool = False) -> "Segmenter":
    """A model folder, a store (its current model), `msmformer`, `maskrcnn` or `depth`.

    `zoom` adds MSMFormer's zoom-in stage. Neither Ray nor PyBullet is imported.
    """
    from jostle.storage import model_choice

    return model_choice.load_segmenter(model, zoom)
