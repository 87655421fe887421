"""What the robot did between two frames. Positions are metres in the world frame."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Point = tuple[float, float, float]


class _Action(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    before: int = Field(ge=0)
    """The frame with this index was taken just before the action."""
    model: str | None = None
    """The masks of the model with this name chose the action."""
    time: float | None = None
    """The action began at this time, in seconds since the Unix epoch."""


class Push(_Action):
    """The closed fingertips moved in a line from `start` to `end`."""

    kind: Literal["push"] = "push"
    start: Point
    end: Point
    completed: bool = True
    """This is false if the arm met too much resistance and stopped short of `end`."""


type Outcome = Literal["taken", "blocked", "empty", "stuck", "dropped", "unconfirmed", "fault"]
"""An outcome says how a grasp ended: see docs/formats.md."""


class Grasp(_Action):
    """The fingers closed at `position`, and took away what they held."""

    kind: Literal["grasp"] = "grasp"
    position: Point
    success: bool
    outcome: Outcome | None = None
    approach: Point | None = None
    """The hand approached along this axis, the grasp frame's z. With none, it came from above."""
    closing: Point | None = None
    """The fingers closed along this axis, the grasp frame's y."""
    yaw: float | None = None
    """The fingers closed at this angle about the world's z, from its x, in radians."""
    opening: float | None = None
    """The fingers were this far apart on approach."""
    width: float | None = None
    """The fingers were this far apart after the lift."""
    shape: str | None = None
    """The grasped primitive was of this class, if one fitted."""
    family: str | None = None
    quality: float | None = None
    """The planner rated the grasp so, from 0 to 1."""


type Action = Annotated[Push | Grasp, Field(discriminator="kind")]
