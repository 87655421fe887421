from typing import Any, Literal, Self

from pydantic import Field, model_validator

from jostle.collector.calibration.settings import CalibrationSettings
from jostle.core.box import Box
from jostle.core.settings import Settings
from jostle.grasping.settings import GraspSettings
from jostle.robot.drivers import AnyArm, AnyCamera
from jostle.robot.settings import RobotSettings
from jostle.sim.settings import SimSettings

EPISODES_A_PROCESS = 100
"""PyBullet leaks 3 MB a scene, so the collector's process is replaced after this many."""
_NARROWEST_PILE = 0.25
REAL_DEFAULTS: dict[str, dict[str, Any]] = {
    "robot": {
        "confined": True,
        "free_speed": 0.15,
        "contact_speed": 0.03,
        "force_limit": 20.0,
        "clearance": 0.006,
    },
    "reset": {"by": "robot"},
}
REAL_REQUIRED = "model", "table_height", "workspace", "keep_out", "park"


class ResetSettings(Settings):
    by: Literal["respawn", "robot"] = "respawn"
    """With `respawn` the simulator builds each pile, which is fast. With `robot` the arm does."""
    supply_side: Literal["left", "right"] = "right"
    """Spare objects lie on a strip along this side of the workspace, as the robot faces along x."""
    supply_width: float = Field(0.18, ge=0.1)
    """The strip of spare objects is this many metres wide."""
    margin: float = Field(0.0, ge=0)
    """Objects are fetched from a band this many metres wide, just inside the workspace's edge."""
    least_objects: int = Field(5, ge=1)
    """The robot builds each pile of at least this many objects, counted by their masks."""
    most_objects: int = Field(7, le=20)
    """The robot builds each pile of at most this many objects, counted by their masks."""
    fewest_objects: int = Field(3, ge=1)
    """With fewer objects than this in reach, supply included, no episode is made."""
    stacking: float = Field(0.4, ge=0, le=1)
    """This is the chance that an object is set on the pile, and not against it."""
    still_seconds: float = Field(20, ge=0, le=120)
    """Something that leads out of the image must lie still this long before it is touched."""
    most_actions: int = Field(16, ge=1, le=200)
    """Building one pile takes at most this many pushes and grasps."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.most_objects < self.least_objects:
            raise ValueError("most_objects is less than least_objects")
        return self


class CollectorSettings(Settings):
    policy: Literal["doubt", "random"] = "doubt"
    """`doubt` chooses pushes that settle uncertain masks. `random` is the baseline."""
    pushes: int = Field(12, ge=0, le=200)
    """An episode has at most this many pushes. With `doubt`, it stops when none would help."""
    grasps: int = Field(2, ge=0, le=50)
    """An episode has at most this many grasps, after its pushes."""
    push_length: float = Field(0.05, ge=0.01, le=0.15)
    """The fingers go on for this many metres after they meet the object."""
    zoom: bool = False
    """If true, the robot uses the model's zoom-in stage, where it has one."""
    seed: int = Field(0, ge=0)
    """This seed and the number of episodes in the store decide the next scene."""
    cell: str | None = Field(None, pattern=r"^[A-Za-z0-9._-]{1,60}$")
    """Two runs on one host cannot use the same cell name, whatever their stores."""
    arm: AnyArm | None = None
    """A real cell names its arm's driver here, by `type`. With none, the cell is simulated."""
    camera: AnyCamera | None = None
    """A real cell names its camera's driver here, by `type`. It needs `arm` too."""
    calibration: CalibrationSettings = Field(default_factory=CalibrationSettings)
    reset: ResetSettings = ResetSettings()
    grasping: GraspSettings = GraspSettings()
    robot: RobotSettings = RobotSettings()
    sim: SimSettings = SimSettings()

    @model_validator(mode="before")
    @classmethod
    def _real_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not (given.get("arm") or given.get("camera")):
            return given
        parts = {key: given.get(key) or {} for key in REAL_DEFAULTS}
        for key, part in parts.items():
            part = part.model_dump(exclude_unset=True) if isinstance(part, Settings) else part
            parts[key] = REAL_DEFAULTS[key] | part
        if missing := [
            f"robot.{key}" for key in REAL_REQUIRED if parts["robot"].get(key) in (None, {})
        ]:
            raise ValueError(f"a real cell has no default for {', '.join(missing)}")
        return given | parts

    @model_validator(mode="after")
    def _one_kind_of_cell(self) -> Self:
        if (self.arm is None) != (self.camera is None):
            raise ValueError("a real cell needs both an arm and a camera")
        if self.arm and not (self.robot.confined and self.reset.by == "robot"):
            raise ValueError("a real cell keeps robot.confined true, and reset.by at robot")
        robot = self.robot
        if robot.confined and self.reset.by != "robot" and not robot.workspace.contains(robot.drop):
            raise ValueError("robot.confined needs robot.drop in the workspace, or reset.by robot")
        return self

    @model_validator(mode="after")
    def _room_for_a_pile(self) -> Self:
        reset, box = self.reset, self.robot.workspace
        depth, width = (box.high[axis] - box.low[axis] - 2 * reset.margin for axis in (0, 1))
        if reset.by == "robot" and min(depth, width - reset.supply_width) < _NARROWEST_PILE:
            raise ValueError(
                f"reset.supply_width and margin leave the pile under {_NARROWEST_PILE} m"
            )
        return self

    def over_table(self) -> Self:
        """Return the settings in the robot program's world, where the table top is z = 0."""
        return self.model_copy(update={"robot": self.robot.over_table()})

    @property
    def cell_name(self) -> str | None:
        """A real arm has one name, whatever the settings call its cell."""
        return f"{self.arm.type}-{self.arm.name}"[-60:] if self.arm else self.cell

    @property
    def kept_area(self) -> Box:
        """Objects are kept in this box: the pile's area and the supply's together."""
        box, margin = self.robot.workspace, self.reset.margin
        (x0, y0, z0), (x1, y1, z1) = box.low, box.high
        return Box(low=(x0 + margin, y0 + margin, z0), high=(x1 - margin, y1 - margin, z1))

    def areas(self) -> tuple[Box, Box]:
        """Return the pile's part of the workspace, and the supply's."""
        low, high = self.kept_area.low, self.kept_area.high
        right = self.reset.supply_side == "right"
        line = low[1] + self.reset.supply_width if right else high[1] - self.reset.supply_width
        rightward = Box(low=low, high=(high[0], line, high[2]))
        leftward = Box(low=(low[0], line, low[2]), high=high)
        return (leftward, rightward) if right else (rightward, leftward)
