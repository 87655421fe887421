"""A real arm moves only on a person's word."""

import sys
from typing import TYPE_CHECKING

from jostle.core.errors import InputError

if TYPE_CHECKING:
    from jostle.collector.settings import CollectorSettings


def confirm_motion(settings: CollectorSettings, allowed: bool, first: str) -> None:
    """Raise unless a real arm may move. `first` says what the person must have done before."""
    if settings.arm is None or allowed:
        return
    arm = f"the {settings.arm.type} arm at {settings.arm.name}"
    if not sys.stdin.isatty():
        raise InputError(
            f"this would move {arm}: confirm that at a terminal, or with --allow-motion"
        )
    speed = settings.robot.free_speed
    print(f"This will move {arm}, at up to {speed:g} m/s. {first}", file=sys.stderr)
    if ask("Keep its stop button within reach. Type `move` to go on: ").casefold() != "move":
        raise InputError("not confirmed, so nothing has moved")


def ask(question: str) -> str:
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed ahead is no answer.
    print(question, end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise InputError("there was no answer, so nothing more will move")
    return line.strip()
