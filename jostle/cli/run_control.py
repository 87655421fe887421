"""Commands that steer a run from another terminal. Each returns once the run has obeyed."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from jostle.cli.options import StorePath
from jostle.core.errors import InputError

if TYPE_CHECKING:
    from jostle.storage.run.control import Steering


def pause(store: StorePath) -> None:
    """Finish the action under way, and keep the robot still. Labelling and training go on."""
    (steering := _of_a_run(store)).give("pause")
    _wait_for(steering, "paused", "Paused: the robot is at rest. `jostle resume` lets it go on.")


def resume(store: StorePath) -> None:
    """Let a paused robot go on. It looks first, and starts a new episode."""
    (steering := _of_a_run(store)).withdraw("pause")
    _wait_for(steering, "running", "The robot is going on.")


def stop(store: StorePath) -> None:
    """Finish the action under way, and end the run."""
    (steering := _of_a_run(store)).give("stop")
    _wait_for(steering, "ended", "")


def _of_a_run(store: Path) -> Steering:
    from jostle.storage.run.control import Steering
    from jostle.storage.store import Store

    steering = Steering(Store(store))
    if (record := steering.record()) is None or record.state == "ended":
        raise InputError(
            f"{store}: no run is going" + (f"; the last {record.summary}" if record else "")
        )
    return steering


def _wait_for(steering: Steering, state: str, message: str) -> None:
    while (record := steering.record()) and record.state not in (state, "ended"):
        if state != "ended" and ("pause" in steering.orders()) != (state == "paused"):
            raise InputError("somebody else has given the opposite order")
        time.sleep(0.1)
    print(f"The run {record.summary}." if record and record.state == "ended" else message)
