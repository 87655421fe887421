"""The attributes of a store's groups. These classes are the format: see docs/formats.md."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

from jostle.core.actions import Action
from jostle.core.box import Box
from jostle.core.episode import Instance
from jostle.core.frame import Calibration, Check

FORMAT_VERSION = 4

Split = Literal["train", "validation"]
type _Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
type _Positive = Annotated[float, Field(gt=0)]


def _rigid(rows: Any) -> Any:
    T = np.array(rows)
    if not np.allclose(T[3], (0, 0, 0, 1), atol=1e-6):
        raise ValueError("the last row must be 0, 0, 0, 1; is it given by columns?")
    rotation = T[:3, :3]
    orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02)
    if not orthonormal or np.linalg.det(rotation) < 0:
        raise ValueError("its upper left 3x3 is not a rotation")
    return rows


type Pose = Annotated[tuple[_Row, _Row, _Row, _Row], AfterValidator(_rigid)]
"""A pose is a rigid 4x4 transform, by rows."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class CameraRecord(_Record):
    """A camera's calibration, as an episode or a frames folder's `camera.json` holds it."""

    fx: _Positive
    fy: _Positive
    cx: float
    cy: float
    depth_scale: _Positive
    T_world_camera: Pose | None = None
    skip_checks: tuple[Check, ...] = Field((), exclude_if=lambda checks: not checks)

    @classmethod
    def of(cls, calibration: Calibration) -> Self:
        pose = calibration.T_world_camera
        rows = None if pose is None else pose.tolist()
        return cls.model_validate(vars(calibration) | {"T_world_camera": rows})

    def calibration(self) -> Calibration:
        pose = None if self.T_world_camera is None else np.array(self.T_world_camera)
        fields: dict[str, Any] = dict(self) | {"T_world_camera": pose}
        return Calibration(**fields)


class Seconds(_Record):
    """How the robot's time went, from the end of its last episode to the end of this one."""

    moving: float
    """A real arm and its fingers would move for this long. The simulator is quicker."""
    waiting: float
    """The robot waited this long for Jostle's own work, outside any call of a device."""


class EpisodeRecord(_Record):
    number: int
    """The store was given this many episodes before this one."""
    split: Split
    created: float
    frame_names: tuple[str, ...]
    frame_times: tuple[float | None, ...]
    camera: CameraRecord
    """A camera that moved has no pose here, but one for each frame in the array `poses`."""
    actions: tuple[Action, ...]
    workspace: Box | None
    model: str | None
    """The robot saw with this model. It is None for an imported episode."""
    fault: str | None
    """This says why the episode ended early, if it did."""
    seconds: Seconds | None = None
    checksums: dict[str, list[int]]
    """Each array has the CRC-32 of each of its frames here."""

    def in_split(self, split: Split | None) -> Self:
        """Copy the record with the split from `Store.splits`, if that knows the episode."""
        return self.model_copy(update={"split": split or self.split})

    @property
    def source(self) -> Literal["imported", "simulated", "real"]:
        """Tell where the episode came from: of a robot's own, only simulated ones have a truth."""
        if self.model is None:
            return "imported"
        return "simulated" if "truth" in self.checksums else "real"


class LabelsRecord(_Record):
    created: float
    model: str
    settings: dict[str, Any]
    instances: tuple[Instance, ...] = ()
    fault: str | None = None
    checked: bool = False
    """This is true if the frames went through the input checks. Releases before 0.8 had none."""
    repeats: tuple[int, ...] = ()
    """The frames with these indices are too like an earlier one to be trained on or judged by."""
    checksums: dict[str, list[int]]


class GateVerdict(_Record):
    """What the gate found. Scores are on piles of held-out objects, or on synthetic frames."""

    promoted: bool
    best: bool | None = None
    """This is true if the candidate beat the best of its network. Format 1 did not record it."""
    reason: str
    against: str
    """This model was current, and the candidate was compared with it."""
    episodes: tuple[str, ...]
    gain: float
    noise: float
    current: dict[str, float]
    candidate: dict[str, float]
    synthetic_starter: dict[str, float]
    """These score the candidate's first ancestor, or the current model if that is better."""
    synthetic_candidate: dict[str, float]
    frames_current: dict[str, float] = Field(default_factory=dict)
    """The current model scored this on the user's own labelled frames, if any were given."""
    frames_candidate: dict[str, float] = Field(default_factory=dict)


class ModelRecord(_Record):
    name: str
    number: int
    network: str = "msmformer"
    created: float
    labeled_episodes: int
    """The store held this many labelled episodes when training began."""
    verdict: GateVerdict | None
    """There is no verdict on the starter or on models from elsewhere, which pass no gate."""
    expendable: bool = False
    """If this is true and nobody has chosen the model by hand, its weights may be deleted."""
    checksums: dict[str, str]
    """Each of the model's files has its SHA-256 here."""

    @property
    def promoted(self) -> bool:
        return self.verdict is not None and self.verdict.promoted

    @property
    def became_best(self) -> bool:
        best = self.verdict and self.verdict.best
        return self.promoted if best is None else bool(best)

    @property
    def outcome(self) -> str:
        if self.verdict is None:
            return f"{self.name} came {'from outside the store' if self.number else 'with Jostle'}"
        result = "promoted" if self.promoted else "refused"
        aside = f"; it is the best {self.network} so far" * (self.became_best and not self.promoted)
        return f"{self.name} was {result}: {self.verdict.reason}{aside}"


class ChoiceRecord(_Record):
    """A change of the current model by hand."""

    number: int
    """Choices are numbered from 1."""
    created: float
    kind: Literal["use", "rollback"]
    model: str
    """This model was picked by `use`, or given up by `rollback`."""
    after: int
    """The newest model at the time of the choice had this number."""


class ExclusionRecord(_Record):
    created: float
    reason: str | None


class AuditRecord(_Record):
    """Scores against frames that a person corrected: the only true ones that a store holds."""

    created: float
    folder: str | None
    """The corrections are in this folder, if not in their usual place."""
    frames: tuple[tuple[str, int], ...]
    """Each audited frame is given by its episode and its index there."""
    unchanged: int
    """The person left this many frames as the robot had drawn them."""
    labels: dict[str, float]
    """These score the labeller's best guess."""
    sure_labels: dict[str, float]
    """These score the labels without their unsure pixels. They are empty if all is unsure."""
    models: dict[str, dict[str, float]]
    by_episode: dict[str, tuple[float, ...]]
    """Each model has its mean of Overlap F, Boundary F and %75 by episode, for a standard error."""
    labels_by_episode: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """This holds for `labels` and `sure_labels` what `by_episode` holds for the models."""

    @property
    def episodes(self) -> int:
        return len({episode for episode, _ in self.frames})
