"""Measure how far depth lies beside colour in frames that have passed the checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.vision.checks.edges import Edges
from jostle.vision.checks.frames import sampled
from jostle.vision.checks.registration import CLEAR_FIT, shift_grid, thinned

_SHIFTS = shift_grid(7, 7)
_STRETCHES = np.linspace(-0.12, 0.12, 9, dtype=np.float32)
"""The stretches and shifts that are tried reach to where the checks refuse the frames."""


@dataclass(frozen=True, eq=False)
class DepthOffset:
    """The shift and stretch that best lay the steps in depth on the colour's edges."""

    shift: Array
    """The shift is in columns and rows, at the image's origin."""
    stretch: float

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> Self:
        """Measure the offset in one camera's frames. It is zero if they show too little to tell."""
        fits = []
        for edges in map(Edges.of, sampled(frames)):
            camera = edges.frame.calibration
            centre = np.array([camera.cx, camera.cy], np.float32)
            points, directions = thinned(edges.points, edges.directions)
            if len(points):
                stretched = points + _STRETCHES[:, None, None] * (points - centre)
                moved = stretched[:, None] + _SHIFTS[:, None]
                fits.append(edges.contrast_at(moved, directions).mean(axis=-1))
        if not fits or (fit := np.mean(fits, axis=0)).max() < CLEAR_FIT:
            return cls(np.zeros(2), 0.0)
        row, column = np.unravel_index(fit.argmax(), fit.shape)
        shift = _SHIFTS[column] - _STRETCHES[row] * centre
        return cls(shift * edges.reduction, float(_STRETCHES[row]))

    def at(self, pixels: Array) -> Array:
        """Give the offset at each of (N, 2) columns and rows."""
        return self.shift + self.stretch * pixels
