"""Names for the kinds of array that cross module boundaries."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
"""Any array; the docstring of whatever takes it gives the shape and the unit."""

Mask = NDArray[Any]
"""(H, W) bool."""

LabelImage = NDArray[Any]
"""(H, W) uint16: 0 is background, any other value is an object's id."""
