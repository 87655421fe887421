"""The connection to a Franka, and what its errors mean."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import franky
from franky import RobotMode

from jostle.core.errors import (
    ArmLost,
    Collision,
    Halt,
    InputError,
    JostleError,
    MotionError,
    UserStop,
)

_WATCH_S = 0.05
_STOPPED = "the arm was stopped or guided by a person, which Jostle never clears: release it"
_WORDS_OF_A_STOP = "user stop", "userstop", "safety function", "guiding"
"""In libfranka's messages. By the time that its mode is read, the button may be up again."""


class Link:
    """A person's stop or a lost connection is final, even if it lasted a moment between calls."""

    def __init__(self, address: str, realtime: bool, model: str) -> None:
        self._address, self._halt = address, list[Halt]()
        self._closed = threading.Event()
        self.may_recover = True
        """Until the first recovery, and after any reflex that a caller has been told of."""
        config = franky.RealtimeConfig.Enforce if realtime else franky.RealtimeConfig.Ignore
        try:
            with self.translating(), _keeping_priority():
                self.robot = franky.Robot(address, realtime_config=config)
                self.hand = franky.Gripper(address)
        except MotionError as error:
            mend = "in Desk, unlock the joints and activate FCI; and release the stop button"
            raise ArmLost(f"{error}: {mend}") from error
        # The builds of franky for the Panda's firmware have no URDF.
        if model == "panda" and 'name="fr3' in getattr(self.robot, "model_urdf", ""):
            raise InputError(f"collector.robot.model: the arm at {address} is an FR3")
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def state(self) -> franky.RobotState:
        """Raises the `Halt`, if there has been one."""
        with self.translating():
            state = self.robot.state
        if state.robot_mode in (RobotMode.UserStopped, RobotMode.Guiding):
            self._halt.append(UserStop(_STOPPED))
        if self._halt:
            raise self._halt[0]
        return state

    def unlocked_state(self) -> franky.RobotState:
        if (state := self.state()).robot_mode == RobotMode.Other:
            raise ArmLost("the arm's joints are locked: unlock them in Desk")
        return state

    def ready_state(self) -> franky.RobotState:
        """Raises unless the arm and its hand may move."""
        if (state := self.unlocked_state()).robot_mode == RobotMode.Reflex:
            self.may_recover = True
            raise Collision(f"the arm has had a reflex: {state.current_errors}")
        return state

    @contextmanager
    def translating(self) -> Iterator[None]:
        if self._halt:
            raise self._halt[0]
        try:
            yield
        except (
            franky.NetworkException,
            franky.ProtocolException,
            franky.IncompatibleVersionException,
            franky.RealtimeException,
            franky.ControlException,
            franky.CommandException,
            franky.GripperException,
            franky.InvalidOperationException,
            RuntimeError,
        ) as caught:
            if isinstance(error := self._meaning(caught), Halt):
                self._halt.append(error)
            self.may_recover |= "reflex" in str(caught).lower()
            raise error from caught

    def close(self) -> None:
        """The arm takes one client at a time, and franky lets go of it only when it is deleted."""
        self._halt.append(ArmLost("the connection to the arm is closed"))
        self._closed.set()
        self._watcher.join()
        del self.robot, self.hand

    def _meaning(self, error: Exception) -> JostleError:
        text = " ".join(str(error).removeprefix("libfranka: ").split())
        if isinstance(error, franky.IncompatibleVersionException):
            return InputError(f"install franky-control's build for this arm's firmware: {text}")
        if isinstance(error, franky.RealtimeException):
            mend = "use a real-time kernel with rtprio rights, or set collector.arm.realtime=false"
            return InputError(f"{text.rstrip('.')}: {mend}")
        if isinstance(error, franky.NetworkException | franky.ProtocolException):
            return ArmLost(f"no connection to the arm at {self._address}: {text}")
        if any(words in text.lower() for words in _WORDS_OF_A_STOP):
            return UserStop(_STOPPED)
        # A late packet is the one reflex that does not mean that the arm met something.
        is_late = '["communication_constraints_violation"]' in text
        return (Collision if "reflex" in text.lower() and not is_late else MotionError)(
            f"the arm reports: {text}"
        )

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_S) and not self._halt:
            with suppress(JostleError):
                self.state()


@contextmanager
def _keeping_priority() -> Iterator[None]:
    """libfranka makes the thread that connects a real-time one, and so all that it starts. The
    networks would then starve the control loop, which franky raises by itself."""
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        os.sched_setscheduler(0, policy, priority)
