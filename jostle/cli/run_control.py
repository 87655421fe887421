"""Commands that control a run from another terminal. Each returns once the run has obeyed."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from jostle.cli.options import StorePath, open_store
from jostle.core.errors import InputError

if TYPE_CHECKING:
    from jostle.storage.run.control import RunControl


def pause(store: StorePath) -> None:
    """Finish the action under way, and keep the robot still. Labelling and training go on."""
    (control := _of_a_run(store)).give("pause")
    _wait_for(control, "paused", "Paused: the robot is at rest. `jostle resume` lets it go on.")


def resume(store: StorePath) -> None:
    """Let a paused robot go on. It takes a frame first, and starts a new episode."""
    (control := _of_a_run(store)).withdraw("pause")
    _wait_for(control, "running", "The robot is going on.")


def stop(store: StorePath) -> None:
    """Finish the action under way, and end the run."""
    (control := _of_a_run(store)).give("stop")
    _wait_for(control, "ended", "")


def _of_a_run(store: Path) -> RunControl:
    from jostle.storage.run.control import RunControl

    control = RunControl(open_store(store))
    if (record := control.record()) is None or record.state == "ended":
        raise InputError(
            f"{store}: no run is going" + (f"; the last {record.summary}" if record else "")
        )
    return control


def _wait_for(control: RunControl, state: str, message: str) -> None:
    while (record := control.record()) and record.state not in (state, "ended"):
        if state != "ended" and ("pause" in control.orders()) != (state == "paused"):
            raise InputError("somebody else has given the opposite order")
        time.sleep(0.1)
    print(f"The run {record.summary}." if record and record.state == "ended" else message)
