"""What the robot learns of its table from look to look: what will not move, and what is gone."""

from dataclasses import dataclass

import cv2
import numpy as np

from jostle.collector.cell.stillness import receded
from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.robot.scene import Scene, Target
from jostle.vision.masks import erode

MAX_PUSHES, MAX_TRIES = 2, 3
"""That may leave an object where it was. The try after the last push can be a grasp."""
_MOVED_SHARE = 0.02
_REMEMBERED = 40
_BLIND_LOOKS = 5
_COLOR_LEVELS = 6


@dataclass(frozen=True, eq=False)
class _Try:
    mask: Mask
    depth: Array
    centre: Array

    def was_at(self, mask: Mask) -> bool:
        """Either mask may be a piece of the other."""
        smaller = min(np.count_nonzero(mask), np.count_nonzero(self.mask))
        return bool(np.count_nonzero(mask & self.mask) > smaller / 2)

    def was_in_vain(self, now: Frame) -> bool:
        """What moves uncovers something, however it goes. What comes in front of it does not."""
        inner = erode(self.mask, 1)
        return bool(receded(self.depth, now.depth)[inner].sum() <= _MOVED_SHARE * inner.sum())


class TableMonitor:
    """It lasts as long as its table does, or its process."""

    def __init__(self, loses_nothing: bool = False) -> None:
        """A table that `loses_nothing` has no bin, so whatever leaves it is lost."""
        self._loses_nothing = loses_nothing
        self._in_vain: list[_Try] = []
        self._newest: _Try | None = None
        self._last: Scene | None = None
        self._blind_looks = 0
        self._notices: list[str] = []

    def tried(self, target: Target, frame: Frame) -> None:
        """The arm has pushed at it, or pulled. The next look tells whether it moved."""
        self._newest = _Try(target.mask, frame.depth, target.centre)

    def tries_in_vain(self, mask: Mask) -> int:
        """At this object, since it last moved."""
        return sum(each.was_at(mask) for each in self._in_vain)

    def see(self, scene: Scene) -> None:
        """A look with the arm parked."""
        newest, self._newest = self._newest, None
        tries = [*self._in_vain, *filter(None, [newest])][-_REMEMBERED:]
        self._in_vain = [each for each in tries if each.was_in_vain(scene.frame)]
        if newest and newest in self._in_vain and self.tries_in_vain(newest.mask) == MAX_PUSHES:
            self._notices.append(
                f"the object at {_place(newest.centre)} does not move, and is no longer pushed"
            )
        if self._loses_nothing and self._last and (lost := _vanished(self._last, scene)):
            self._notices.append(
                f"an object was lost from the workspace; it was last seen at {_place(lost.centre)}"
            )
        self._last = scene
        self._blind_looks = (self._blind_looks + 1) * scene.heightmap.has_unknown
        if self._blind_looks == _BLIND_LOOKS:
            self._notices.append(
                "something on the table gives no depth, and the arm keeps away from it: take away "
                "what is clear or black; if it is glare, run `jostle calibrate`"
            )

    def take_notices(self) -> tuple[str, ...]:
        """What a person should be told, since the last call."""
        notices, self._notices = tuple(self._notices), []
        return notices


def _vanished(before: Scene, after: Scene) -> Target | None:
    """An object that has left its place, while nothing like it has come to another.

    Masks are not counted, since the count of a pile changes with every push.
    """
    left = receded(before.frame.depth, after.frame.depth) & before.occupied
    came = receded(after.frame.depth, before.frame.depth) & after.occupied
    missing = np.count_nonzero(left) - np.count_nonzero(came)
    for target in before.in_reach if missing > 0 else ():
        own = erode(target.mask, 1) & before.occupied
        if not (size := np.count_nonzero(own)):
            continue
        if missing < 0.4 * size or (left | ~after.occupied)[own].mean() < 0.8:
            continue
        alike = np.minimum(_colors(before.frame, own), _colors(after.frame, came)).sum()
        if alike < 0.2 * size and before.may_touch(target.centre[None])[0]:
            return target
    return None


def _colors(frame: Frame, mask: Mask) -> Array:
    """How many of these pixels have each colour, whatever their brightness."""
    hsv = cv2.cvtColor(frame.color, cv2.COLOR_RGB2HSV)
    levels = [_COLOR_LEVELS, _COLOR_LEVELS // 2]
    return cv2.calcHist([hsv], [0, 1], mask.astype(np.uint8), levels, [0, 180, 0, 256])


def _place(centre: Array) -> str:
    return f"x {centre[0]:.2f}, y {centre[1]:.2f}"
