"""Names for the kinds of array that cross module boundaries."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
"""This is any array; the docstring of whatever takes it gives the shape and the unit."""

type Mask = NDArray[Any]
"""A mask is (H, W) bool."""

type LabelImage = NDArray[Any]
"""A label image is (H, W) uint16: 0 is background, any other value is an object's id."""
