"""Commands that control a run from another terminal. Each returns once the run has obeyed."""

import time
from pathlib import Path

from jostle.cli.options import StorePath, open_store
from jostle.core.errors import InputError


def pause(store: StorePath) -> None:
    """Finish the action under way, and keep the robot still. Labelling and training go on."""
    _bring_to(store, "paused", "Paused: the robot is at rest. `jostle resume` lets it go on.")


def resume(store: StorePath) -> None:
    """Let a paused robot go on. It takes a frame first, and starts a new episode."""
    _bring_to(store, "running", "The robot is going on.")


def stop(store: StorePath) -> None:
    """Finish the action under way, and end the run."""
    _bring_to(store, "ended", "")


def _bring_to(store: Path, state: str, message: str) -> None:
    from jostle.storage.run.control import RunControl

    control = RunControl(open_store(store))
    if (record := control.record()) is None or record.state == "ended":
        last = f"; the last {record.summary}" if record else ""
        raise InputError(f"{store}: no run is going{last}")
    if state == "running":
        control.withdraw("pause")
    else:
        control.give("pause" if state == "paused" else "stop")
    while (record := control.record()) and record.state not in (state, "ended"):
        if state != "ended" and ("pause" in control.orders()) != (state == "paused"):
            raise InputError("somebody else has given the opposite order")
        time.sleep(0.1)
    print(f"The run {record.summary}." if record and record.state == "ended" else message)
