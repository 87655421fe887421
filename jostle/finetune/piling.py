"""New piles from old frames.

A night's frames show few piles, and the robot's labels are surest once it has pushed a pile apart.
So objects are cut from some frames and set down among those of another, hidden as depth decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import shares
from jostle.vision.points import Window, crop_frame, pixel_rays

_SAME_CAMERA = 0.05
"""How far the table's normal and distance may differ, for a cut-out to look right."""
_TRIES = 4


@dataclass(frozen=True, eq=False)
class Labeled:
    frame: Frame
    ids: LabelImage
    """The best guess, also where it is unsure."""
    unsure: Mask
    T_table_camera: Array

    @cached_property
    def boxes(self) -> dict[int, Window]:
        """Of the objects that are sure but for their edges."""
        sure = shares(self.ids, self.unsure) < 0.35
        found = enumerate(ndimage.find_objects(self.ids), start=1)
        return {label: box for label, box in found if box and sure[label]}

    def bare_depth(self, window: Window) -> Array:
        """Of the table's plane."""
        part = crop_frame(self.frame, window)
        descent = -pixel_rays(part.calibration, part.depth.shape) @ self.T_table_camera[2, :3]
        return (self.T_table_camera[2, 3] / np.maximum(descent, 0.1)).astype(np.float32)


def piled(scene: Labeled, others: Sequence[Labeled], rng: np.random.Generator) -> Labeled:
    """A copy of the scene, with an object from each of the others that the same camera took."""
    if not scene.boxes:
        return scene
    spots = [[(part.start + part.stop) / 2 for part in box] for box in scene.boxes.values()]
    frame = replace(scene.frame, color=scene.frame.color.copy(), depth=scene.frame.depth.copy())
    result = Labeled(frame, scene.ids.copy(), scene.unsure.copy(), scene.T_table_camera)
    label = int(scene.ids.max())
    for other in others:
        apart = np.abs(other.T_table_camera[2] - scene.T_table_camera[2]).max()
        if other.boxes and other.ids.shape == scene.ids.shape and apart < _SAME_CAMERA:
            chosen = int(rng.choice(list(other.boxes)))
            label += 1
            for _ in range(_TRIES):
                spot = rng.normal(spots[rng.integers(len(spots))], 0.07 * len(scene.ids))
                if _set_down(result, label, other, chosen, spot):
                    break
    return result


def _set_down(scene: Labeled, label: int, source: Labeled, chosen: int, spot: Array) -> bool:
    """With its middle at this row and column, unless it would be sunk in or bury another."""
    box = source.boxes[chosen]
    mask = source.ids[box] == chosen
    top, left = (spot - np.array(mask.shape) / 2).astype(int).tolist()
    window = slice(top, top + mask.shape[0]), slice(left, left + mask.shape[1])
    if min(top, left) < 0 or scene.ids[window].shape != mask.shape:
        return False
    # Scaled as the table's depth is, every point keeps its height above the table.
    bare = scene.bare_depth(window)
    depth = source.frame.depth[box] * bare / source.bare_depth(box)
    there, ids = scene.frame.depth[window], scene.ids[window]
    if not (seen := mask & (depth > 0)).any():
        return False
    lead = np.where(there > 0, there, bare) - np.where(seen, depth, np.median(depth[seen]))
    shown = mask & ((ids == 0) | (lead > 0))
    # It must pass wholly before or wholly behind each object: solids do not cut through each other.
    before, behind = (np.bincount(ids[each], minlength=label) for each in (shown, mask & ~shown))
    if np.minimum(before, behind)[1:].sum() > 0.04 * mask.sum() or shown.sum() < 0.3 * mask.sum():
        return False
    if (before > 0.7 * np.bincount(scene.ids[::4, ::4].ravel(), minlength=label) * 16)[1:].any():
        return False
    scene.frame.color[window][shown] = source.frame.color[box][shown]
    there[shown], ids[shown] = depth[shown], label
    scene.unsure[window][shown] = source.unsure[box][shown]
    return True
