"""The connection to a Franka, and what its errors mean."""

import os
import re
import shlex
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version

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
"""libfranka's messages name a stop so. When the mode is read, the button may be up again."""
_LOST_PACKETS = "communication_constraints_violation", "_discontinuity"
"""The names of errors from lost packets end so. The first takes 20 packets in a row. The arm
extrapolates over fewer, and then finds that the next command does not fit."""
_NEEDS_REALTIME = "use a real-time kernel with rtprio rights, or set collector.arm.realtime=false"
_BUILDS = "https://timschneider42.github.io/franky/whl/by-robot-server-version"


class Link:
    """A person's stop or a lost connection is final, even if it lasted a moment between calls."""

    def __init__(self, address: str, realtime: bool, model: str) -> None:
        self._address, self._halt = address, list[Halt]()
        self._closed, self._realtime = threading.Event(), realtime
        self.may_recover = True
        """This is true until the first recovery, and after any reflex that a caller was told of."""
        config = franky.RealtimeConfig.Enforce if realtime else franky.RealtimeConfig.Ignore
        try:
            # libfranka raises the thread that connects from 0.18 on. Doing so here makes a lack of
            # rights show now with the Panda's older builds too, and not at the first motion.
            with self.translating(), self._at_realtime_priority():
                self.robot = franky.Robot(address, realtime_config=config)
                self.hand = franky.Gripper(address)
        except MotionError as error:
            remedy = "in Desk, unlock the joints and activate FCI; and release the stop button"
            raise ArmLost(f"{error}: {remedy}") from error
        # The builds of franky for the Panda's firmware have no URDF.
        if model == "panda" and 'name="fr3' in getattr(self.robot, "model_urdf", ""):
            raise InputError(f"collector.robot.model: the arm at {address} is an FR3")
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def state(self) -> franky.RobotState:
        """Return the arm's state, or raise the `Halt` if there has been one."""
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
        """Return the arm's state, or raise unless the arm and its hand may move."""
        if (state := self.unlocked_state()).robot_mode == RobotMode.Reflex:
            self.may_recover = True
            raise _reflex(f"the arm has had a reflex: {state.current_errors}")
        return state

    def start(self, motion: franky.JointWaypointMotion) -> None:
        """Start franky's control loop, whose thread inherits the priority of the caller's."""
        with self.translating(), self._at_realtime_priority():
            self.robot.move(motion, asynchronous=True)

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
            self.may_recover |= _is_reflex(str(caught))
            raise error from caught

    def close(self) -> None:
        """Close the connection. The arm takes one client, and franky lets go only when deleted."""
        self._halt.append(ArmLost("the connection to the arm is closed"))
        self._closed.set()
        self._watcher.join()
        del self.robot, self.hand

    def _meaning(self, error: Exception) -> JostleError:
        text = " ".join(str(error).removeprefix("libfranka: ").split())
        if isinstance(error, franky.IncompatibleVersionException):
            return InputError(f"{text.rstrip('.')}: {_how_to_install(text)}")
        if isinstance(error, franky.RealtimeException):
            return InputError(f"{text.rstrip('.')}: {_NEEDS_REALTIME}")
        if isinstance(error, franky.NetworkException | franky.ProtocolException):
            return ArmLost(f"no connection to the arm at {self._address}: {text}")
        if any(words in text.lower() for words in _WORDS_OF_A_STOP):
            return UserStop(_STOPPED)
        return (_reflex if _is_reflex(text) else MotionError)(f"the arm reports: {text}")

    @contextmanager
    def _at_realtime_priority(self) -> Iterator[None]:
        """Raise the calling thread for a moment. If it stayed so, every thread that it starts would
        be a real-time one, and the networks would starve the control loop."""
        before = os.sched_getscheduler(0), os.sched_getparam(0)
        highest = os.sched_param(os.sched_get_priority_max(os.SCHED_FIFO))
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO, highest)
        except PermissionError as error:
            if self._realtime:
                raise InputError(f"real-time priority is refused: {_NEEDS_REALTIME}") from error
        try:
            yield
        finally:
            os.sched_setscheduler(0, *before)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_S) and not self._halt:
            with suppress(JostleError):
                self.state()


def _error_names(text: str) -> list[str]:
    """Return the names of a reflex's errors, which libfranka lists as `["one", "another"]`."""
    listed = re.search(r'\[("\w+"(?:, "\w+")*)\]', text)
    return re.findall(r"\w+", listed[1]) if listed else []


def _is_reflex(text: str) -> bool:
    """Return whether a message is of a reflex. One in a motion's last cycle lacks the word."""
    return "reflex" in text.lower() or bool(_error_names(text))


def _reflex(text: str) -> MotionError:
    """Return a `Collision` for a reflex, unless lost packets explain every one of its errors."""
    names = _error_names(text)
    if names and all(name.endswith(_LOST_PACKETS) for name in names):
        remedy = "check the cable to the control box, the real-time kernel and the host's load"
        return MotionError(f"{text}; packets were late or lost: {remedy}")
    return Collision(text)


def _how_to_install(text: str) -> str:
    """Return the command that installs franky. All builds share a name, so pip must be forced."""
    server = re.search(r"server version: (\d+)", text)
    index = f"{_BUILDS}/{server[1] if server else 'SERVER_VERSION'}/"
    release = version("franky-control").partition("+")[0]
    return (
        f"to get franky's build for this arm, run `{shlex.quote(sys.executable)} -m pip install "
        f"--force-reinstall --no-deps --index-url {index} franky-control=={release}`"
    )
