"""What the robot did between two frames. Positions are metres in the world frame."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Point = tuple[float, float, float]


class _Action(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    before: int = Field(ge=0)
    """Index of the frame taken just before the action."""
    model: str | None = None
    """Name of the model whose masks chose the action."""
    time: float | None = None
    """When it began, in seconds since the Unix epoch."""


class Push(_Action):
    """The closed fingertips moved in a line from `start` to `end`."""

    kind: Literal["push"] = "push"
    start: Point
    end: Point
    completed: bool = True
    """False if the arm met too much resistance and stopped short of `end`."""


class Grasp(_Action):
    """The fingers closed from above at `position`, and took away what they held."""

    kind: Literal["grasp"] = "grasp"
    position: Point
    success: bool
    yaw: float | None = None
    """Angle of the closing direction about the world's z, from its x."""
    width: float | None = None
    """The gripper's opening after the lift."""


Action = Annotated[Push | Grasp, Field(discriminator="kind")]
