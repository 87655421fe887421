"""Learn from one scene to the next which objects will not move, and which are gone."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from jostle.collector.cell.stillness import receded
from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.robot.scene import Scene, Target
from jostle.vision.masks import erode

MAX_PUSHES, MAX_TRIES = 2, 3
"""This many pushes, and tries in all, may leave an object in place. The last can be a grasp."""
_MOVED_SHARE = 0.02
_REMEMBERED = 40
_BLIND_SCENES = 5
_COLOR_LEVELS = 6


@dataclass(frozen=True, eq=False)
class _Attempt:
    mask: Mask
    depth: Array
    centre: Array

    def was_at(self, mask: Mask) -> bool:
        """Return whether the attempt was at this mask. Either mask may be a piece of the other."""
        smaller = min(np.count_nonzero(mask), np.count_nonzero(self.mask))
        return bool(np.count_nonzero(mask & self.mask) > smaller / 2)

    def moved_nothing(self, now: Frame) -> bool:
        """Return whether nothing was uncovered. An object that moves uncovers something."""
        inner = erode(self.mask, 1)
        return bool(receded(self.depth, now.depth)[inner].sum() <= _MOVED_SHARE * inner.sum())


class TableMonitor:
    """A table monitor lasts as long as its table does, or its process."""

    def __init__(self, loses_nothing: bool = False) -> None:
        """A table that `loses_nothing` has no bin, so whatever leaves it is lost."""
        self._loses_nothing = loses_nothing
        self._failed: list[_Attempt] = []
        self._newest: _Attempt | None = None
        self._last: Scene | None = None
        self._blind_scenes = 0
        self._notices: list[str] = []

    def tried(self, target: Target, frame: Frame) -> None:
        """Note that the arm has pushed or pulled a target. The next scene tells if it moved."""
        self._newest = _Attempt(target.mask, frame.depth, target.centre)

    def failed_tries(self, mask: Mask) -> int:
        """Count the tries that have failed to move this object, since it last moved."""
        return sum(each.was_at(mask) for each in self._failed)

    def see(self, scene: Scene) -> None:
        """Take in a scene that was seen with the arm parked."""
        newest, self._newest = self._newest, None
        tries = [*self._failed, *filter(None, [newest])][-_REMEMBERED:]
        self._failed = [each for each in tries if each.moved_nothing(scene.frame)]
        if newest and newest in self._failed and self.failed_tries(newest.mask) == MAX_PUSHES:
            self._notices.append(
                f"the object at {_place(newest.centre)} does not move, and is no longer pushed"
            )
        if self._loses_nothing and self._last and (lost := _vanished(self._last, scene)):
            self._notices.append(
                f"an object was lost from the workspace; it was last seen at {_place(lost.centre)}"
            )
        self._last = scene
        self._blind_scenes = (self._blind_scenes + 1) * scene.heightmap.has_unknown
        if self._blind_scenes == _BLIND_SCENES:
            self._notices.append(
                "something on the table gives no depth, and the arm keeps away from it: take away "
                "what is clear or black; if it is glare, run `jostle calibrate`"
            )

    def take_notices(self) -> tuple[str, ...]:
        """Return what a person should be told, since the last call."""
        notices, self._notices = tuple(self._notices), []
        return notices


def _vanished(before: Scene, after: Scene) -> Target | None:
    """Return an object that has left its place, while nothing like it has come to another.

    Masks are not counted, since the count of a pile changes with every push.
    """
    left = receded(before.frame.depth, after.frame.depth) & before.occupied
    came = receded(after.frame.depth, before.frame.depth) & after.occupied
    missing = np.count_nonzero(left) - np.count_nonzero(came)
    for target in replace(before, area=None).targets if missing > 0 else ():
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
    """Count the masked pixels of each colour, whatever their brightness."""
    hsv = cv2.cvtColor(frame.color, cv2.COLOR_RGB2HSV)
    levels = [_COLOR_LEVELS, _COLOR_LEVELS // 2]
    return cv2.calcHist([hsv], [0, 1], mask.astype(np.uint8), levels, [0, 180, 0, 256])


def _place(centre: Array) -> str:
    return f"x {centre[0]:.2f}, y {centre[1]:.2f}"
