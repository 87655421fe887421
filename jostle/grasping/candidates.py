"""Pinches become grasps: as deep as the hand has room for, centred, opened, and judged."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.grasping.contacts import AMPLE_ROOM, contacts_at
from jostle.grasping.families import Family, Pinches
from jostle.grasping.objects import ObjectPart, SeenObject
from jostle.grasping.quality import balance, clearance, hold, uprightness
from jostle.grasping.settings import GripperSettings
from jostle.robot.scene import Scene
from jostle.vision.visibility import Visibility

_FARTHEST_BACK = 0.048
_MIN_GAP = 0.0015
"""On approach, each finger keeps at least this many metres from the object."""
_MIN_BITE = 0.003
_STEEPEST_SLOPE = 0.6
"""Friction holds no wedge with a steeper slope than this."""
_MIN_QUALITY = 0.025
_MAX_EVALUATED = 250
_TRACKING = 0.001
"""This many metres are left for the arm's tracking error."""

NO_ROOM_FOR_HAND = "the hand would meet the table, another thing or hidden space"
NO_ROOM_FOR_FINGERS = "a finger would meet another thing or hidden space"
NEAR_HAND = "it is near something that reaches in from outside the image"
SLIPPERY = "it would slip out of the fingers"
TOO_WIDE = "it is too wide for the gripper"


@dataclass(frozen=True, eq=False)
class GraspPlan:
    position: Array
    rotation: Array
    opening: float
    """The fingers are this many metres apart on approach."""
    bite: float
    """The fingertips go this many metres past the object's first contact."""
    quality: float
    """The quality is from 0 to 1."""
    family: Family
    target: SeenObject
    part: ObjectPart | None

    @property
    def T_world_grasp(self) -> Array:
        return transform(self.rotation, self.position)


@dataclass(frozen=True)
class Evaluator:
    scene: Scene
    view: Visibility
    gripper: GripperSettings
    part_alone: bool
    """If true, the fingers must keep off the rest of the object."""
    refusals: Counter[str]
    """This counts the grasps that were refused for each reason."""

    def grasps(
        self, pinches: Pinches, target: SeenObject, part: ObjectPart | None, trust: float
    ) -> list[GraspPlan]:
        """Return the grasps that the gripper can make of the pinches; `trust` scales quality."""
        index, rotations = pinches.approached()
        centres = pinches.centres[index] - pinches.short * rotations[..., 2]
        widths = pinches.widths[index]
        # Only where the camera sees the part: most of a handle's ring is not there.
        seen = KDTree((part or target).seen)
        near = (seen.query(pinches.centres)[0] < pinches.widths / 2 + 0.02)[index]
        kept = np.flatnonzero(near & (centres[:, 2] > -0.005))
        centres, rotations, widths = centres[kept], rotations[kept], widths[kept]

        openings = np.minimum(widths + AMPLE_ROOM, self.gripper.opening)
        back = self._backing_off(centres, rotations, openings)
        self.refusals[NO_ROOM_FOR_HAND] += int(np.isinf(back).sum())
        promise = uprightness(rotations) * balance(centres, rotations, target) / (1 + 40 * back)
        kept = np.argsort(-promise)[: min(_MAX_EVALUATED, int(np.isfinite(back).sum()))]
        rotations, widths = rotations[kept], widths[kept]
        positions = centres[kept] - back[kept, None] * rotations[..., 2]

        only = part if self.part_alone else None
        met = contacts_at(positions, rotations, widths, target, only, self.view, self.gripper)
        spare = self.gripper.opening - met.reach.sum(axis=0)
        gaps = np.minimum(met.room, AMPLE_ROOM).clip(0) / 2
        gaps *= np.minimum(spare / (gaps.sum(axis=0) + 1e-9), 1)
        faces = met.reach + gaps
        positions = positions + rotations[..., 1] * (faces[1] - faces[0])[:, None] / 2
        openings = faces.sum(axis=0).clip(0, self.gripper.opening)

        good = met.bite >= _MIN_BITE
        good[good] = self._refuse(NEAR_HAND, ~self.scene.may_touch(positions[good]))
        good[good] = self._refuse(SLIPPERY, met.slope[good] > _STEEPEST_SLOPE)
        good[good] = self._refuse(TOO_WIDE, spare[good] < 2 * _MIN_GAP)
        good[good] = self._refuse(NO_ROOM_FOR_FINGERS, met.room[:, good].min(axis=0) < 2 * _MIN_GAP)
        short = self._shortfall(positions[good], rotations[good], openings[good])
        positions[good] -= (short.clip(0, 0.002)[:, None]) * rotations[good, :, 2]
        short = self._shortfall(positions[good], rotations[good], openings[good])
        good[good] = self._refuse(NO_ROOM_FOR_HAND, short > _TRACKING / 2)
        quality = trust * hold(met) * clearance(gaps) * uprightness(rotations)
        quality *= balance(positions, rotations, target)
        good[good] = self._refuse(SLIPPERY, quality[good] < _MIN_QUALITY)
        numbers = np.column_stack([openings, met.bite, quality])[good].tolist()
        return [
            GraspPlan(
                positions[i], rotations[i], opening, bite, worth, pinches.family, target, part
            )
            for i, (opening, bite, worth) in zip(np.flatnonzero(good), numbers, strict=True)
        ]

    def _refuse(self, reason: str, refused: Array) -> Array:
        self.refusals[reason] += int(refused.sum())
        return ~refused

    def _backing_off(self, centres: Array, rotations: Array, openings: Array) -> Array:
        """Return how far back along its approach each hand must stay, by bisection; or infinity."""
        approach = rotations[..., 2]

        def fits(back: Array, which: Array) -> Array:
            positions = centres[which] - back[:, None] * approach[which]
            return self._shortfall(positions, rotations[which], openings[which]) <= 0

        back, which = np.zeros(len(centres)), np.arange(len(centres))
        which = which[~fits(back, which)]
        back[which] = np.inf
        which = which[fits(np.full(len(which), _FARTHEST_BACK), which)]
        back[which] = _FARTHEST_BACK
        for step in _FARTHEST_BACK / 2 ** np.arange(1, 6):
            back[which] -= step * fits(back[which] - step, which)
        return back

    def _shortfall(self, positions: Array, rotations: Array, openings: Array) -> Array:
        """Return how much too low each hand is, by the rule of a touching move."""
        robot = self.scene.robot
        hands = robot.body.hands(positions, rotations, openings)
        clearance = self.scene.heightmap.vertical_clearance(hands, robot.clearance, touching=True)
        return _TRACKING - clearance.min(axis=1)
