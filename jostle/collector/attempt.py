"""What one try at an episode came to. Imports no torch, so that a supervisor can read it."""

from dataclasses import dataclass

from jostle.core.errors import JostleError


@dataclass(frozen=True)
class AttemptResult:
    name: str | None = None
    """Of the episode that was committed, whole or cut short."""
    error: JostleError | None = None
    """A `CellFault` or a `Halt`. The arm is at rest."""
    parked: bool = False
    notices: tuple[str, ...] = ()
    """What a person should see to on the table. None of it stops the robot."""
