"""Pinches from above across an object's points, for whatever no primitive fits."""

import numpy as np

from jostle.core.arrays import Array
from jostle.grasping.contacts import TIP
from jostle.grasping.families import SPARE, Pinches
from jostle.grasping.settings import GripperSettings

_YAWS = 12
_DEPTHS = np.array([0.04, 0.03, 0.022, 0.015])
"""The fingertips try these depths under the object's top."""
_GAP = 0.025
"""A finger may fit between two limbs that are farther apart than this."""


def top_down_pinches(points: Array, gripper: GripperSettings, close: bool) -> Pinches:
    """Return pinches across each limb of (N, 3) points, every way, as deep as it is narrow.

    They are `close` together for a part, where the rest of its object leaves little room.
    """
    centre = points[:, :2].mean(axis=0)
    offsets, rows, step = points[:, :2] - centre, [], (0.2 if close else 0.6) * gripper.finger_width
    for yaw in np.arange(_YAWS) * np.pi / _YAWS:
        closing, sideways = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        order = np.argsort(offsets @ closing)
        along, aside = offsets[order] @ closing, offsets[order] @ sideways
        heights, nudges = points[order, 2], np.array([-2, 0, 2] if close else [0])
        for shift in np.unique(np.rint(aside / step) + nudges[:, None]) * step:
            under = np.flatnonzero(np.abs(aside - shift) < gripper.finger_width / 2)
            for limb in _runs(under, along):
                for tips, low, high in _spans(along[limb], heights[limb], gripper.opening - SPARE):
                    spot = centre + closing * (low + high) / 2 + sideways * shift
                    rows.append((*spot, max(tips + TIP, 0), *closing, 0, high - low))
    table = np.array(rows).reshape(-1, 7)
    return Pinches("top-down", table[:, :3], table[:, 3:6], table[:, 6])


def _spans(along: Array, heights: Array, widest: float) -> list[tuple[float, float, float]]:
    """Return the lowest that the fingertips go with something between them, and its ends."""
    for tips in heights.max() - _DEPTHS:
        runs = _runs(np.flatnonzero(heights > tips), along)
        ends = [(tips, along[run[0]], along[run[-1]]) for run in runs]
        if narrow := [(tips, low, high) for tips, low, high in ends if high - low < widest]:
            return narrow
    return []


def _runs(indices: Array, along: Array) -> list[Array]:
    """Split the indices where the sorted `along` has a gap, and drop the specks."""
    runs = np.split(indices, 1 + np.flatnonzero(np.diff(along[indices]) > _GAP))
    return [run for run in runs if len(run) >= 5]
