"""All that an episode shows about its superpixels ("patches"), gathered one view at a time."""

from dataclasses import dataclass

import numpy as np

from jostle.core.actions import Action, Push
from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.tracking.multibody_motion import MAX_MOTIONS, explain
from jostle.tracking.superpixels import Patches, carry, cut
from jostle.tracking.view import View
from jostle.vision.flow import Flow
from jostle.vision.masks import connected, dilate
from jostle.vision.table import Table

_SEAM_PX = 2


@dataclass(eq=False)
class Record:
    """Of one view. Arrays have a row for each patch; row 0 is for no patch."""

    patches: Patches
    area: Array
    centre: Array
    """(P, 3) in the table's frame."""
    detection: Array
    island: Array
    """Which connected part of the foreground it lies in."""
    costs: Array
    """(P, 2, K): of the step before and the step after, summed, under each motion. The first
    motion is to stay. Where there is no step, all are 0."""
    motions: Array
    """(2, K, 4, 4): to the view before, and to the view after."""
    seams: Array
    """(S, 2): the names of two patches that meet."""
    seam_sums: Array
    """(S, 3): the length of each seam, and its crease and contrast summed along it."""


class History:
    def __init__(self, flow: Flow | None) -> None:
        self.records: list[Record] = []
        self.names = 1
        """One more than the highest name of a patch."""
        self._flow = flow
        self._last: View | None = None

    def add(self, view: View, stroke: Array | None = None) -> None:
        """`stroke` is the push since the last view, as (2, 3) in the table's frame."""
        before, self._last = self._last, view
        if before is None:
            nothing = np.zeros(view.depth.shape, np.uint16)
            self._record(view, cut(view, nothing, np.zeros(1, int), self.names))
            return
        step, earlier = explain(before, view, self._flow, stroke), self.records[-1]
        carried = carry(earlier.patches, before, view, step)
        later = self._record(view, cut(view, carried, earlier.patches.names, self.names))
        for record, side, seen, costs, motions in (
            (earlier, 1, before, step.forward, step.motions),
            (later, 0, view, step.backward, np.linalg.inv(step.motions)),
        ):
            padded = np.ones((MAX_MOTIONS, costs.shape[1]))
            padded[: len(costs)] = costs
            record.costs[:, side] = 2 * record.patches.sums(seen.surface.pixels, padded)
            record.motions[side, : len(motions)] = motions

    def _record(self, view: View, patches: Patches) -> Record:
        pixels, count = np.flatnonzero(patches.image), len(patches.names)
        owners = patches.image.ravel()[pixels]
        area = np.bincount(owners, minlength=count)
        islands = connected(dilate(view.foreground, 1))
        detection, island = np.zeros((2, count), int)
        detection[owners], island[owners] = view.detections.ravel()[pixels], islands.ravel()[pixels]
        centre = patches.sums(pixels, view.at(pixels).points.T) / np.maximum(area, 1)[:, None]
        record = Record(
            patches,
            area,
            centre,
            detection,
            island,
            np.zeros((count, 2, MAX_MOTIONS), np.float32),
            np.tile(np.eye(4, dtype=np.float32), (2, MAX_MOTIONS, 1, 1)),
            *_seams(view, patches, pixels),
        )
        self.records.append(record)
        self.names = max(self.names, int(patches.names.max()) + 1)
        return record


def stroke_of(action: Action | None, frame: Frame, table: Table) -> Array | None:
    """A push's way through the table's frame, if the camera's pose is known."""
    T_world_camera = frame.calibration.T_world_camera
    if not isinstance(action, Push) or T_world_camera is None:
        return None
    T_table_world = table.T_table_camera @ np.linalg.inv(T_world_camera)
    return apply(T_table_world, np.array([action.start, action.end]))


def _seams(view: View, patches: Patches, pixels: Array) -> tuple[Array, Array]:
    image, width = patches.image.ravel(), patches.image.shape[1]
    here = np.concatenate([pixels, pixels])
    offsets = np.repeat([1, width], len(pixels))
    there = np.minimum(here + _SEAM_PX * offsets, len(image) - 1)
    meet = (image[there] != image[here]) & (image[there] > 0)
    between = (here + offsets)[meet].clip(max=len(image) - 1)
    pairs = np.sort(patches.names[image[np.column_stack([here[meet], there[meet]])]], axis=1)
    _, firsts, seam = np.unique(pairs @ (1 << 32, 1), return_index=True, return_inverse=True)
    contrast = np.minimum(view.contrast.ravel()[between] / 40, 1)
    sums = [np.bincount(seam, each) for each in (None, view.crease.ravel()[between], contrast)]
    return pairs[firsts], np.column_stack(sums) / _SEAM_PX
