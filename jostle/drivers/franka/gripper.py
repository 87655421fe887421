import time

from jostle.core.errors import InputError, MotionError
from jostle.drivers.franka.link import Link
from jostle.robot.hand import WIDEST_OPENING

_SPEED, _CLOSING_SPEED = 0.08, 0.04
_GENTLE_FORCE = 30.0
_SAME_WIDTH, _AT_REST = 0.001, 5e-5
_WAIT_S, _MAX_WAITS = 0.1, 30


class FrankaGripper:
    def __init__(self, link: Link, force: float) -> None:
        self._link, self._force = link, force
        with link.translating():
            self._widest = link.hand.max_width
        if not abs(self._widest - WIDEST_OPENING) < 0.003:
            raise InputError(
                f"the hand opens to {1000 * self._widest:.0f} mm, and not 80: home it in Desk"
            )

    def width(self) -> float:
        with self._link.translating():
            return max(self._link.hand.width, 0.0)

    def move(self, width: float) -> None:
        """Move the fingers. A plain move that meets something blocks the hand for minutes
        (libfranka issue 18), so they are shut by a grasp, which is then eased."""
        link = self._link
        if not 0 <= width <= WIDEST_OPENING + 1e-6:
            raise MotionError(f"the fingers cannot open {width} m")
        link.ready_state()
        with link.translating():
            state = link.hand.state
            if state.is_grasped:
                link.hand.stop()
            if width >= _SAME_WIDTH:
                if not link.hand.move(min(width, self._widest), _SPEED):
                    raise MotionError("the fingers did not reach their opening")
            elif state.width >= _SAME_WIDTH:
                self._close(_SPEED, _GENTLE_FORCE)
                link.hand.stop()
        self._settle()

    def grasp(self) -> None:
        self._link.ready_state()
        with self._link.translating():
            if not self._link.hand.is_grasped:  # A second grasp hangs (libfranka issue 93).
                self._close(_CLOSING_SPEED, self._force)
        self._settle()

    def _settle(self) -> None:
        """Wait until the fingers are at rest, since the hand may answer before that."""
        before = self.width()
        for _ in range(_MAX_WAITS):
            time.sleep(_WAIT_S)
            if abs(before - (before := self.width())) < _AT_REST:
                break
        self._link.state()

    def _close(self, speed: float, force: float) -> None:
        """Close the fingers. Any width must count as a success, or the hand lets go."""
        self._link.hand.grasp(0.0, speed, force, WIDEST_OPENING, 2 * WIDEST_OPENING)
