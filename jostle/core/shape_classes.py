"""The six classes of primitive shape, after Lin et al. (ICRA 2020)."""

import re
from typing import Literal, get_args

from jostle.core.errors import InputError

ShapeClass = Literal["cuboid", "cylinder", "ring", "stick", "semi-sphere", "sphere"]
SHAPE_CLASSES: tuple[ShapeClass, ...] = get_args(ShapeClass)
"""The classes are in the order of the shape network's outputs."""


def shape_class(name: str) -> ShapeClass:
    """Find the class that a user's word names, whatever its case and hyphens."""
    for known in SHAPE_CLASSES:
        if re.sub(r"[-_\s]", "", name.lower()) == known.replace("-", ""):
            return known
    raise InputError(f"no shape is called {name!r}: choose from {', '.join(SHAPE_CLASSES)}")
