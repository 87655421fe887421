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


Outcome = Literal["taken", "blocked", "empty", "stuck", "dropped", "unconfirmed", "fault"]
"""How a grasp ended: see docs/formats.md."""


class Grasp(_Action):
    """The fingers closed at `position`, and took away what they held."""

    kind: Literal["grasp"] = "grasp"
    position: Point
    success: bool
    outcome: Outcome | None = None
    approach: Point | None = None
    """The grasp frame's z. With none, it came from above."""
    closing: Point | None = None
    """Its y."""
    yaw: float | None = None
    """Angle of the closing direction about the world's z, from its x."""
    opening: float | None = None
    """Between the fingers, on approach."""
    width: float | None = None
    """Between the fingers, after the lift."""
    shape: str | None = None
    """The class of the primitive that was grasped, if one fitted."""
    family: str | None = None
    quality: float | None = None
    """As the planner judged it, from 0 to 1."""


Action = Annotated[Push | Grasp, Field(discriminator="kind")]
