"""Tell the frames of a video that only repeat a key frame. Their labels follow from its."""

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.tracking.camera_motion import exposure_gain
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.view import depth_noise, depth_tolerance
from jostle.vision.flow import optical_flow
from jostle.vision.points import resize_frame

_SQUARE = np.ones((3, 3), np.uint8)


class Original:
    """It compares frames with one key frame, at half the working size."""

    def __init__(self, frame: Frame) -> None:
        self._scale = min((PARAMETERS.working_px / frame.depth.size) ** (1 / 2), 1) / 2
        small = resize_frame(frame, self._scale)
        self._color, self._depth, self._noise = small.color, small.depth, depth_noise(frame.depth)

    def flow_from(self, frame: Frame) -> Array | None:
        """Give the flow from a repeat to the key frame, or None if it shows something new."""
        small = resize_frame(frame, self._scale)
        color = cv2.transform(small.color, np.diag(exposure_gain(small.color, self._color)))
        flow = np.zeros((*small.depth.shape, 2), np.float32)
        changed, speck = self._changed(color, small.depth, flow), PARAMETERS.min_piece_px / 4
        if changed.sum() < speck / 2:
            return flow
        flow = optical_flow(color, self._color)
        shifts = 2 * np.linalg.norm(flow[changed], axis=1)
        allowed = PARAMETERS.max_repeat_rest * changed.sum()
        if np.count_nonzero(shifts > PARAMETERS.max_repeat_shift_px) > allowed:
            return None
        return flow if self._changed(color, small.depth, flow).sum() <= allowed else None

    def _changed(self, color: Array, depth: Array, flow: Array) -> Mask:
        old, old_depth = warped(self._color, flow), warped(self._depth, flow)
        red, green, blue = cv2.split(cv2.absdiff(color, old))
        unlike = np.maximum(np.maximum(red, green), blue)
        usual = np.median(unlike[:: PARAMETERS.cell_px]) + PARAMETERS.min_color_tolerance_levels
        tolerance = depth_tolerance(depth, self._noise) + PARAMETERS.length_unit_m
        moved = (np.abs(depth - old_depth) > tolerance) & (depth > 0) & (old_depth > 0)
        # Depth flickers along every edge, so only thick changes count.
        thick = cv2.erode(moved.astype(np.uint8), _SQUARE) > 0
        return thick | (cv2.erode((unlike > 2 * usual).astype(np.uint8), _SQUARE[1:, 1:]) > 0)


def warped(image: Array, flow: Array) -> Array:
    """Read an image, of any size, at the places that the flow leads to."""
    if not flow.any():
        return image
    offsets = cv2.resize(flow, image.shape[1::-1]) * np.float32(len(image) / len(flow))
    how = cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, offsets, None, how, borderMode=cv2.BORDER_REPLICATE)
