"""What one try at an episode came to. Imports no torch, so that a supervisor can read it."""

from dataclasses import dataclass

from jostle.core.errors import JostleError


@dataclass(frozen=True)
class AttemptResult:
    name: str | None = None
    """The episode that was committed, whole or cut short, has this name."""
    error: JostleError | None = None
    """This `CellFault` or `Halt` ended the attempt. The arm is at rest."""
    parked: bool = False
    notices: tuple[str, ...] = ()
    """These tell a person what to see to on the table. None of them stops the robot."""
