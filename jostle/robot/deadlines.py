"""Devices whose every call has a deadline, and whose arm stops when it is told to."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from jostle.core.arrays import Array
from jostle.core.errors import ArmLost, CameraError, JostleError, MotionError, UserStop
from jostle.core.frame import Frame
from jostle.robot.devices import Arm, Camera, Devices, Gripper, Trajectory
from jostle.robot.hand import WIDEST_OPENING
from jostle.robot.settings import DeadlineSettings

_POLL_S = 0.05
_FASTEST_FINGERS = 0.1
"""The opening changes by at most this many metres a second."""


class Stopwatch:
    """A stopwatch adds up the seconds that the robot moves, and that it waits for software."""

    def __init__(self) -> None:
        self.moving, self._began = 0.0, time.monotonic()

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Leave the time in this block out of the time spent waiting for software."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._began += time.monotonic() - began

    def lap(self) -> dict[str, float]:
        seconds = {"moving": self.moving, "waiting": time.monotonic() - self._began}
        self.moving, self._began = 0.0, time.monotonic()
        return seconds


def with_deadlines(
    devices: Devices, limits: DeadlineSettings, must_halt: Callable[[], bool], timer: Stopwatch
) -> Devices:
    """Wrap the devices. Once `must_halt` is true, any motion is stopped, and no other begins."""
    arm = _Arm(devices.arm, limits.arm, must_halt, timer)
    camera = _Camera(devices.camera, limits.camera, timer)
    return Devices(arm, _Gripper(devices.gripper, arm, timer), camera, devices.table_holes)


def within[T](
    seconds: float,
    call: Callable[[], T],
    late: JostleError,
    meanwhile: Callable[[], None] = lambda: None,
) -> T:
    """Return the call's result, or raise `late` and leave the call behind on a daemon thread."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    # Counted in polls, so that a machine that was suspended does not blame its devices.
    for _ in range(round(seconds / _POLL_S) + 1):
        if wait([outcome], _POLL_S).done:
            return outcome.result()
        meanwhile()
    raise late


class _Arm:
    def __init__(
        self, arm: Arm, seconds: float, must_halt: Callable[[], bool], timer: Stopwatch
    ) -> None:
        self._arm, self._seconds, self._must_halt, self._timer = arm, seconds, must_halt, timer

    def joints(self) -> Array:
        return self.ask(self._arm.joints)

    def follow(self, trajectory: Trajectory) -> bool:
        def stop_if_told() -> None:
            if self._must_halt():
                self._ask(self._arm.stop)

        self.check_may_move()
        trajectory.check(self.joints())
        seconds = self._seconds + 2 * trajectory.times[-1]
        late = ArmLost(f"the arm did not finish a move in {seconds:.0f} s")
        with self._timer.on_device():
            arrived = within(seconds, lambda: self._arm.follow(trajectory), late, stop_if_told)
        self._timer.moving += float(trajectory.times[-1]) * arrived
        self.check_may_move()
        return arrived

    def stop(self) -> None:
        self.ask(self._arm.stop)

    def recover(self) -> None:
        self.ask(self._arm.recover)

    def ask[T](self, call: Callable[[], T]) -> T:
        with self._timer.on_device():
            return self._ask(call)

    def _ask[T](self, call: Callable[[], T]) -> T:
        late = ArmLost(f"the arm did not answer in {self._seconds:g} s")
        return within(self._seconds, call, late)

    def check_may_move(self) -> None:
        if self._must_halt():
            raise UserStop("the run was interrupted")


class _Gripper:
    def __init__(self, gripper: Gripper, arm: _Arm, timer: Stopwatch) -> None:
        self._gripper, self._arm, self._timer = gripper, arm, timer

    def width(self) -> float:
        return self._arm.ask(self._gripper.width)

    def move(self, width: float) -> None:
        if not 0 <= width <= WIDEST_OPENING + 1e-6:
            raise MotionError(f"the fingers cannot open {width} m")
        self._drive(lambda: self._gripper.move(width))

    def grasp(self) -> None:
        self._drive(self._gripper.grasp)

    def _drive(self, call: Callable[[], None]) -> None:
        self._arm.check_may_move()
        before = self.width()
        self._arm.ask(call)
        self._timer.moving += abs(self.width() - before) / _FASTEST_FINGERS


class _Camera:
    def __init__(self, camera: Camera, seconds: float, timer: Stopwatch) -> None:
        self._camera, self._seconds, self._timer = camera, seconds, timer

    def capture(self) -> Frame:
        return self._ask(self._camera.capture)

    def exposures(self, count: int) -> list[Array]:
        return self._ask(lambda: self._camera.exposures(count))

    def reconnect(self) -> None:
        self._ask(self._camera.reconnect)

    def _ask[T](self, call: Callable[[], T]) -> T:
        late = CameraError(f"the camera did not answer in {self._seconds:g} s")
        with self._timer.on_device():
            return within(self._seconds, call, late)
